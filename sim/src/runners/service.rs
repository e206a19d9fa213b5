//! A simulated runner's side of the protocol.

use furrow_core::Digest;
use furrow_runner::protocol;
use furrow_runner::protocol::wire::runner_server::Runner;
use furrow_runner::protocol::wire::{
    BlobRef, CancelRequest, Chunk, Confirmation, Confirmed, Done, Event, FollowRequest, Greeting,
    Offered, Order, OrderRef, Renewal, Started,
};
use furrow_store::Environment;
use futures::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::{Process, Runners, Running, work};
use crate::faults::Link;

#[derive(Clone)]
pub struct Service {
    pub link: Link,
    pub runner: usize,
}

type Answer<T> = Result<Response<T>, Status>;

impl Process {
    fn is_reachable(&self) -> bool {
        self.died.is_none() && !self.is_cut_off
    }
}

fn unreachable() -> Status {
    Status::unavailable("it does not answer")
}

impl Service {
    /// Has the runner answer a call, if it can be reached.
    async fn answer<T>(
        &self,
        what: &str,
        is_write: bool,
        call: impl FnOnce(&mut Runners) -> Result<T, Status>,
    ) -> Answer<T> {
        let what = format!("tell runner {} to {what}", self.runner);
        let call = |state: &mut crate::world::State| {
            Ok(if state.runners.all[self.runner].is_reachable() {
                call(&mut state.runners)
            } else {
                Err(unreachable())
            })
        };
        let answer = if is_write {
            self.link.write(what, call).await
        } else {
            self.link.read(what, call).await
        };
        answer.map_err(|_| unreachable())?.map(Response::new)
    }

    /// The order's event with this number, once there is one.
    async fn event(&self, id: &str, number: u64) -> Result<Event, Status> {
        let world = &self.link.world;
        loop {
            let changed = world.runner_changed().notified();
            {
                let state = world.state();
                let process = &state.runners.all[self.runner];
                let order =
                    process.order.as_ref().filter(|order| order.id == id && process.is_reachable());
                if let Some(event) = order.ok_or_else(unreachable)?.events.get(number as usize) {
                    return Ok(event.clone());
                }
            }
            changed.await;
        }
    }
}

#[tonic::async_trait]
impl Runner for Service {
    type DownloadStream = BoxStream<'static, Result<Chunk, Status>>;
    type FollowStream = BoxStream<'static, Result<Event, Status>>;

    async fn greet(&self, _: Request<Done>) -> Answer<Greeting> {
        self.answer("greet", false, |runners| {
            let Process { disk, order, .. } = &runners.all[self.runner];
            Ok(Greeting {
                instance: self.runner.to_string(),
                home: disk.to_string(),
                free: order.is_none(),
                applying: order.as_ref().is_some_and(|order| order.applies),
            })
        })
        .await
    }

    async fn start(&self, request: Request<Order>) -> Answer<Started> {
        let order = protocol::Order::try_from(request.into_inner()).expect("orders can be read");
        self.answer(&format!("start {}", order.id), true, |runners| {
            let missing =
                order.work.blobs().into_iter().filter(|blob| !runners.blobs.contains_key(*blob));
            let missing = Vec::from_iter(missing.map(Digest::to_string));
            let process = &mut runners.all[self.runner];
            match &process.order {
                Some(running) if running.id == order.id => Ok(Started::default()),
                Some(_) => Err(Status::failed_precondition("it has another order")),
                None if process.closed.contains_key(&order.id) => {
                    Err(Status::failed_precondition("it will not start this order"))
                }
                None if !missing.is_empty() => Ok(Started { missing }),
                None => {
                    let applies = order.work.applies();
                    process.order = Some(Running {
                        id: order.id.clone(),
                        applies,
                        events: Vec::new(),
                        confirmations: Default::default(),
                        cancelled: None,
                    });
                    tokio::spawn(work::carry_out(
                        self.link.world.clone(),
                        self.runner,
                        order.clone(),
                    ));
                    Ok(Started::default())
                }
            }
        })
        .await
    }

    async fn upload(&self, request: Request<Streaming<Chunk>>) -> Answer<Done> {
        let (mut chunks, mut bytes) = (request.into_inner(), Vec::new());
        while let Some(chunk) = chunks.message().await? {
            bytes.extend(chunk.data);
        }
        self.answer("take a blob", false, |runners| {
            runners.put(bytes);
            Ok(Done {})
        })
        .await
    }

    async fn download(&self, request: Request<BlobRef>) -> Answer<Self::DownloadStream> {
        self.answer("give a blob", false, |runners| {
            let bytes = runners
                .blobs
                .get(
                    &Digest::try_from(request.into_inner().digest)
                        .map_err(Status::invalid_argument)?,
                )
                .ok_or_else(|| Status::not_found(""))?;
            Ok(stream::iter([Ok(Chunk { data: bytes.to_vec() })]).boxed())
        })
        .await
    }

    async fn follow(&self, request: Request<FollowRequest>) -> Answer<Self::FollowStream> {
        let FollowRequest { id, from, .. } = request.into_inner();
        self.answer(&format!("give the events of {id}"), false, |runners| {
            let process = &mut runners.all[self.runner];
            if process.order.as_ref().is_none_or(|running| running.id != id) {
                return Err(match process.closed.entry(id).or_insert(false) {
                    true => Status::failed_precondition("it has forgotten this order"),
                    false => Status::not_found("it was never given this order"),
                });
            }
            let service = self.clone();
            let event = move |number| {
                let (service, id) = (service.clone(), id.clone());
                async move {
                    let event = service.event(&id, number).await;
                    service.link.travel().await;
                    event
                }
            };
            Ok(stream::iter(from..).then(event).boxed())
        })
        .await
    }

    async fn acknowledge(&self, request: Request<OrderRef>) -> Answer<Done> {
        let id = request.into_inner().id;
        self.answer(&format!("forget {id}"), true, |runners| {
            let process = &mut runners.all[self.runner];
            if process
                .order
                .as_ref()
                .is_some_and(|running| running.id == id && !work::is_finished(running))
            {
                return Err(Status::failed_precondition("the order has not finished"));
            }
            if let Some(running) = process.order.take_if(|running| running.id == id) {
                process.closed.extend(running.applies.then_some((id, true)));
                runners.disks[process.disk].state = None;
                self.link.world.runner_changed().notify_waiters();
            }
            Ok(Done {})
        })
        .await
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Answer<Done> {
        let CancelRequest { id, why } = request.into_inner();
        self.answer(&format!("cancel {id}"), true, |runners| {
            if let Some(running) =
                runners.all[self.runner].order.as_mut().filter(|running| running.id == id)
            {
                running.cancelled = why.map(Into::into);
            }
            Ok(Done {})
        })
        .await
    }

    async fn confirm(&self, request: Request<Confirmation>) -> Answer<Confirmed> {
        let (Confirmation { id, next, follower }, now) =
            (request.into_inner(), self.link.world.now());
        self.answer(&format!("count {next} events as confirmed"), false, |runners| {
            let running =
                runners.all[self.runner].order.as_ref().filter(|running| running.id == id);
            Ok(Confirmed {
                lease_ends: running
                    .and_then(|running| running.confirmations.confirm(follower, next, now)),
            })
        })
        .await
    }

    async fn offer(&self, _: Request<Offered>) -> Answer<Done> {
        Ok(Response::new(Done {}))
    }

    async fn renew(&self, _: Request<Renewal>) -> Answer<Done> {
        Ok(Response::new(Done {}))
    }
}
