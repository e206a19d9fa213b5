//! Laying out a graph from left to right, by Sugiyama's method.
//!
//! Each node gets the column after the last of what it depends on. An edge that skips a column gets a
//! row of its own there, so it runs under no node. Sweeps then order each column by the mean row of
//! its nodes' neighbours, and the order with the fewest crossings is kept.

use std::collections::BTreeMap;

const SWEEPS: usize = 8;

/// A column and a row.
pub(crate) type Place = (usize, usize);

pub(crate) struct Layout {
    /// Each node's.
    pub places: Vec<Place>,
    /// For each edge, the places from its start to its end, one in each column.
    pub routes: Vec<Vec<Place>>,
    pub rows: usize,
}

/// A cycle is broken at one of its nodes, which has a column to itself.
fn columns(nodes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut columns = vec![None; nodes];
    for column in 0..nodes {
        let mut is_free = Vec::from_iter(columns.iter().map(Option::is_none));
        edges
            .iter()
            .filter(|(from, to)| from != to && columns[*from].is_none())
            .for_each(|(_, to)| is_free[*to] = false);
        let mut free = Vec::from_iter((0..nodes).filter(|node| is_free[*node]));
        free.extend(columns.iter().position(Option::is_none).filter(|_| free.is_empty()));
        if free.is_empty() {
            break;
        }
        free.into_iter().for_each(|node| columns[node] = Some(column));
    }
    columns.into_iter().flatten().collect()
}

/// Counts the crossings among links between neighbouring columns. `links` must be sorted by their left column.
fn crossings(links: &[(usize, usize)], columns: &[usize], rows: &[usize]) -> usize {
    let in_gap = |gap: &[(usize, usize)]| {
        let mut ends = Vec::from_iter(gap.iter().map(|(left, right)| (rows[*left], rows[*right])));
        ends.sort_unstable();
        let mut seen = Vec::new();
        let crossed = ends.into_iter().map(|(_, end)| {
            let at = seen.partition_point(|earlier| *earlier <= end);
            seen.insert(at, end);
            seen.len() - 1 - at
        });
        crossed.sum::<usize>()
    };
    links.chunk_by(|one, other| columns[one.0] == columns[other.0]).map(in_gap).sum()
}

/// `edges` go from a node to one that depends on it.
pub(crate) fn lay_out(nodes: usize, edges: &[(usize, usize)]) -> Layout {
    let (mut columns, mut passes) = (columns(nodes, edges), BTreeMap::new());
    let paths = Vec::from_iter(edges.iter().map(|&(from, to)| {
        let (left, right) = if columns[from] <= columns[to] { (from, to) } else { (to, from) };
        let mut path = vec![left];
        for column in columns[left] + 1..columns[right] {
            // Edges from the same node share a row here, which can't suggest a dependency that does not exist.
            path.push(*passes.entry((left, left == from, column)).or_insert_with(|| {
                columns.push(column);
                columns.len() - 1
            }));
        }
        path.push(right);
        (path, left != from)
    }));
    let mut links = Vec::from_iter(
        paths.iter().flat_map(|(path, _)| path.windows(2).map(|pair| (pair[0], pair[1]))),
    );
    links.sort_unstable_by_key(|link| (columns[link.0], *link));
    links.dedup();
    let (mut before, mut after) =
        (vec![Vec::new(); columns.len()], vec![Vec::new(); columns.len()]);
    for &(left, right) in &links {
        before[right].push(left);
        after[left].push(right);
    }
    let (mut layers, mut rows) =
        (vec![Vec::new(); columns.iter().max().map_or(0, |last| last + 1)], vec![0; columns.len()]);
    for (slot, column) in columns.iter().enumerate() {
        rows[slot] = layers[*column].len();
        layers[*column].push(slot);
    }
    let mut best = (crossings(&links, &columns, &rows), rows.clone());
    for sweep in 0..SWEEPS {
        for layer in &mut layers {
            let near = if sweep % 2 == 0 { &before } else { &after };
            layer.sort_by_cached_key(|slot| {
                (near[*slot]
                    .iter()
                    .map(|one| rows[*one] * 1024)
                    .sum::<usize>()
                    .checked_div(near[*slot].len()))
                .unwrap_or(rows[*slot] * 1024)
            });
            layer.iter().enumerate().for_each(|(row, slot)| rows[*slot] = row);
        }
        layers.reverse();
        let crossed = crossings(&links, &columns, &rows);
        if crossed < best.0 {
            best = (crossed, rows.clone());
        }
    }
    let place = |slot: usize| (columns[slot], best.1[slot]);
    let route = |(mut path, is_backwards): (Vec<usize>, bool)| {
        if is_backwards {
            path.reverse();
        }
        path.into_iter().map(place).collect()
    };
    Layout {
        places: (0..nodes).map(place).collect(),
        routes: paths.into_iter().map(route).collect(),
        rows: layers.iter().map(Vec::len).max().unwrap_or(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_that_skips_a_column_runs_under_no_node() {
        let Layout { places, routes, .. } = lay_out(4, &[(0, 1), (0, 2), (0, 3), (2, 3)]);
        assert_eq!(Vec::from_iter(places.iter().map(|place| place.0)), [0, 1, 1, 2]);
        assert_eq!((routes[2][0], routes[2][2]), (places[0], places[3]));
        assert!(!places.contains(&routes[2][1]));
    }

    #[test]
    fn lines_that_need_not_cross_do_not() {
        let places = lay_out(6, &[(0, 5), (1, 4), (2, 3)]).places;
        assert_eq!([5, 4, 3].map(|node| places[node].1), [0, 1, 2].map(|node| places[node].1));
    }

    #[test]
    fn a_cycle_is_drawn_with_one_edge_backwards() {
        let Layout { places, routes, .. } = lay_out(3, &[(0, 1), (1, 2), (2, 0)]);
        assert_eq!(Vec::from_iter(routes[2].iter().map(|place| place.0)), [2, 1, 0]);
        assert!(!places.contains(&routes[2][1]));
    }
}
