//! What depends on what, drawn from left to right.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::Uri;
use furrow_api::StackKey;
use maud::{Markup, html};
use serde::Deserialize;

use crate::index::{Kind, Row, Tables};
use crate::layers::{self, Place};
use crate::layout::{self, Page};
use crate::viewer::{Scope, Visit};

/// The most that are drawn.
const MOST: usize = 300;
const BOX: (usize, usize) = (208, 66);
const STEP: (usize, usize) = (280, 82);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    q: String,
    namespace: String,
}

type Edges<'a> = BTreeMap<&'a StackKey, Vec<&'a StackKey>>;

/// The groups that are connected and have a node that is wanted, for as long as there is room.
fn groups<'a>(
    above: &Edges<'a>,
    is_wanted: impl Fn(&StackKey) -> bool,
) -> (Vec<Vec<&'a StackKey>>, bool) {
    let mut near = above.clone();
    above
        .iter()
        .for_each(|(key, all)| all.iter().for_each(|one| near.entry(one).or_default().push(key)));
    let (mut seen, mut groups) = (BTreeSet::new(), Vec::new());
    for start in near.keys().filter(|key| is_wanted(key)) {
        let (mut group, mut ahead) = (Vec::new(), vec![*start]);
        while let Some(key) = ahead.pop() {
            if !seen.contains(key) && seen.len() == MOST {
                groups.push(group);
                return (groups, true);
            }
            if seen.insert(key) {
                group.push(key);
                ahead.extend(&near[key]);
            }
        }
        groups.extend((!group.is_empty()).then_some(group));
    }
    (groups, false)
}

/// The groups, one below another.
#[derive(Default)]
struct Drawing<'a> {
    nodes: Vec<(&'a StackKey, Place)>,
    routes: Vec<Vec<Place>>,
    rows: usize,
}

impl<'a> Drawing<'a> {
    fn add(&mut self, mut group: Vec<&'a StackKey>, above: &Edges<'a>) {
        group.sort_unstable();
        let needs = |(to, key): (usize, &&StackKey)| {
            let others = above
                .get(key)
                .into_iter()
                .flatten()
                .filter_map(|one| group.binary_search(one).ok());
            Vec::from_iter(others.filter(|from| *from != to).map(|from| (from, to)))
        };
        let (layout, top) = (
            layers::lay_out(group.len(), &Vec::from_iter(group.iter().enumerate().flat_map(needs))),
            self.rows,
        );
        let lower = |(column, row): Place| (column, top + row);
        self.nodes.extend(group.into_iter().zip(layout.places.into_iter().map(lower)));
        self.routes
            .extend(layout.routes.into_iter().map(|route| route.into_iter().map(lower).collect()));
        self.rows += layout.rows;
    }
}

pub(crate) async fn page(visit: Visit, uri: Uri) -> Page {
    let scope = visit.scope().await?;
    let body = body(&layout::query(&uri), &scope, &visit.dashboard.index.tables());
    visit.page("Graph", body)
}

fn body(filter: &Filter, scope: &Scope, tables: &Tables) -> Markup {
    let seen = |row: &Row, key: &StackKey| {
        key.namespace == row.key.namespace || scope.has(Kind::of(key.kind()), &key.namespace)
    };
    let needs = scope.rows(tables).map(|row| {
        (&row.key, Vec::from_iter(row.dependencies.iter().filter(|key| seen(row, key))))
    });
    let above: Edges = needs.filter(|(_, needs)| !needs.is_empty()).collect();
    let name = filter.q.trim().to_lowercase();
    let (groups, is_cut) = groups(&above, |key| {
        (filter.namespace.is_empty() || key.namespace == filter.namespace)
            && key.name.contains(&name)
    });
    let mut drawing = Drawing::default();
    groups.into_iter().for_each(|group| drawing.add(group, &above));
    html! {
        div #title { h1 { "Graph" } p .none { "Each is applied after those to its left. Stacks with no dependency either way are not drawn." } }
        form #filter role="search" {
            (layout::search(&filter.q, "Only what is connected to this name"))
            (layout::choice("namespace", BTreeSet::from_iter(above.keys().map(|key| key.namespace.as_str())), &filter.namespace))
        }
        section #graph {
            @if is_cut { p .notice { "Only " (MOST) " are drawn. Search, or choose a namespace." } }
            @if drawing.nodes.is_empty() {
                div .empty { h2 { "No dependencies" } p { "A Stack appears here once it has " code { "dependsOn" } ", or reads another's output." } }
            } @else {
                div .canvas { (draw(&drawing, |key| scope.find(tables, Kind::of(key.kind()), key))) }
            }
        }
    }
}

fn corner((column, row): Place) -> (usize, usize) {
    (2 + column * STEP.0, 2 + row * STEP.1)
}

/// It curves between two columns, and runs straight through one.
fn line(route: &[Place]) -> String {
    let mut path = String::new();
    for pair in route.windows(2) {
        let ((left, top), (x, y)) = (corner(pair[0]), corner(pair[1]));
        let (from, to) = if left < x { (left + BOX.0, x) } else { (left, x + BOX.0) };
        let (start, end, middle) = (top + BOX.1 / 2, y + BOX.1 / 2, from.midpoint(to));
        path += &format!(
            "{}{from} {start}C{middle} {start} {middle} {end} {to} {end}",
            if path.is_empty() { 'M' } else { 'L' }
        );
    }
    path
}

fn draw<'a>(drawing: &Drawing, find: impl Fn(&StackKey) -> Option<&'a Row>) -> Markup {
    let width =
        drawing.nodes.iter().map(|(_, place)| corner(*place).0 + BOX.0 + 2).max().unwrap_or(0);
    // Names that are alike often differ at the end.
    let short = |text: &str, most: usize| {
        if text.len() > most {
            format!("{}…{}", &text[..most / 2], &text[text.len() + 1 - most / 2..])
        } else {
            text.into()
        }
    };
    html! {
        svg width=(width) height=(drawing.rows * STEP.1) role="group" aria-label="Dependencies" {
            marker #tip viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0 8 4 0 8z" {} }
            @for route in &drawing.routes { path .edge marker-end="url(#tip)" d=(line(route)) {} }
            @for (key, place) in &drawing.nodes {
                @let (row, kind, (x, y)) = (find(key), Kind::of(key.kind()), corner(*place));
                @let state = row.map_or("unseen", |row| row.health.name());
                a class={ "node " (state) } href=(kind.link(key)) {
                    title { (kind.name()) " " (key.namespace) "/" (key.bare()) ", " (state) ": " (row.map_or("It is missing", |row| &row.message)) }
                    rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx=(if kind == Kind::Release { 24 } else { 6 }) {}
                    circle cx=(x + 18) cy=(y + 18) r="4" {}
                    text .small x=(x + 28) y=(y + 56) { (state) }
                    text x=(x + 28) y=(y + 23) { (short(key.bare(), 20)) }
                    text .small x=(x + 28) y=(y + 40) { (short(&format!("{} in {}", kind.name(), key.namespace), 28)) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_that_are_not_connected_are_drawn_apart_and_a_filter_keeps_a_whole_one() {
        let [a, b, x, y] =
            ["a", "b", "x", "y"].map(|name| StackKey { name: name.into(), ..Default::default() });
        let (above, mut drawing) =
            (Edges::from([(&b, vec![&a]), (&x, vec![&y]), (&y, vec![&x])]), Drawing::default());
        groups(&above, |_| true).0.into_iter().for_each(|group| drawing.add(group, &above));
        assert_eq!(drawing.nodes, [(&a, (0, 0)), (&b, (1, 0)), (&x, (0, 1)), (&y, (1, 1))]);
        assert_eq!(groups(&above, |key| *key == x).0, [[&x, &y]]);
    }
}
