//! One connection of the engine's, which stands for one instance of a provider.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;

use crate::grpc::{Call, Client, Code, Reply, Response, refusal};
use crate::link::{Link, Notice};
use crate::provider::{Provider, Starting};
use crate::recorder::Recorder;

pub(crate) struct Connection {
    provider: Arc<Provider>,
    link: Arc<Link>,
    recorder: Option<Arc<Recorder>>,
    /// Its own process, once it has configured the provider.
    own: Mutex<Option<Starting>>,
    /// Its call to validate the provider's configuration, with the process that has answered it.
    validation: Mutex<Option<(Call, Starting)>>,
}

async fn client_of(process: Starting) -> io::Result<Client> {
    Ok(process.await.map_err(io::Error::other)?.client.clone())
}

impl Connection {
    pub fn new(provider: Arc<Provider>, link: Arc<Link>, recorder: Option<Arc<Recorder>>) -> Self {
        Self { provider, link, recorder, own: Mutex::default(), validation: Mutex::default() }
    }

    pub async fn answer(&self, call: Call) -> Response {
        match self.route(call).await {
            Ok(response) => response,
            Err(error) => {
                let trouble = format!("{} has failed: {error}", self.provider.address);
                self.link.send(&Notice::Trouble(trouble)).await;
                // The engines take this code for a provider that has died.
                refusal(Code::Unavailable, "the provider has failed")
            }
        }
    }

    async fn route(&self, call: Call) -> io::Result<Response> {
        // These are about the process, which is the proxy's to read and to end.
        if call.path.starts_with("/plugin.") {
            return Ok(refusal(Code::Unimplemented, "the proxy runs the provider"));
        }
        let schema = &self.provider.schema;
        let reply = match (call.method(), &self.recorder) {
            ("GetSchema" | "GetProviderSchema", _) => Reply::new(&schema.reply()),
            ("GetResourceIdentitySchemas", _) => match &schema.identities {
                Some(identities) => Reply::new(&identities.encode_to_vec()),
                None => return Ok(refusal(Code::Unimplemented, "the provider has no identities")),
            },
            ("PrepareProviderConfig" | "ValidateProviderConfig", _) => {
                let process = self.process();
                *self.validation.lock() = Some((call.clone(), process.clone()));
                client_of(process).await?.call(call).await?
            }
            ("Configure" | "ConfigureProvider", _) => self.own_client().await?.call(call).await?,
            ("PlanResourceChange", Some(recorder)) => {
                recorder.plan(&client_of(self.process()).await?, call).await?
            }
            ("ApplyResourceChange", Some(recorder)) => {
                recorder.apply(&self.provider, client_of(self.process()).await?, call).await?
            }
            ("Stop" | "StopProvider", recorder) => {
                recorder.iter().for_each(|recorder| recorder.note_interrupt());
                // The spare process may have calls of other connections, and they are being stopped too.
                client_of(self.process()).await?.call(call).await?
            }
            _ => return client_of(self.process()).await?.stream(call).await,
        };
        Ok(reply.into_response())
    }

    fn process(&self) -> Starting {
        let own = self.own.lock().clone();
        own.unwrap_or_else(|| self.provider.spare())
    }

    /// Takes a process for this connection alone. It has validated the configuration, as one that the
    /// engine had started would have.
    async fn own_client(&self) -> io::Result<Client> {
        let process = self.own.lock().get_or_insert_with(|| self.provider.take()).clone();
        let validation = self.validation.lock().take();
        let client = client_of(process.clone()).await?;
        if let Some((call, validator)) = validation
            && !validator.ptr_eq(&process)
        {
            client.call(call).await?;
        }
        Ok(client)
    }
}
