//! The cluster that runs pods, with Furrow installed in it by its chart.

use std::any::Any;
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, PoisonError, RwLock};

use serde_json::{Value, json};
use xtask::cluster::PodCluster;
use xtask::image;

use super::{Output, Run, Space, api, command, scratch, tools, until};

static CLUSTER: LazyLock<PodCluster> = LazyLock::new(|| {
    // Where there can be no pods, `cargo xtask test` leaves these tests out, and CI does not allow that.
    let obstacle = xtask::system::obstacle_to_pods(&tools().bin.join("kubelet")).unwrap();
    assert_eq!(obstacle, None, "this test needs pods");
    let cluster = PodCluster::start(tools(), &tools().folders[1], &scratch("pods")).unwrap();
    let pods = Pods {
        kubeconfig: cluster.kubeconfig.clone(),
        changed: Cell::default(),
        _turn: Box::new(()),
    };
    pods.clear();
    pods.start_helper();
    pods.install(&[]);
    cluster
});
/// Written by the tests that disturb the controller.
static TURNS: RwLock<()> = RwLock::new(());
/// A label on every namespace that a test makes.
const OURS: &str = "furrow.test/made";

/// A test's use of the cluster.
pub struct Pods {
    kubeconfig: PathBuf,
    changed: Cell<bool>,
    _turn: Box<dyn Any>,
}

/// `helm VERB furrow CHART`.
pub fn helm(verb: &str, args: &[&str]) -> Command {
    let mut helm = command("helm");
    helm.args([verb, "furrow"]).arg(xtask::root().join("charts/furrow"));
    helm.args(["--namespace", "furrow-system"]).args(args);
    helm
}

/// The spec of a pod that does nothing, within the `restricted` level.
pub fn sleeper() -> Value {
    let container = json!({
        "name": "main", "image": image::OWN, "command": ["sleep", "3600"],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let security = json!({"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}});
    json!({"containers": [container], "securityContext": security, "terminationGracePeriodSeconds": 0})
}

impl Pods {
    /// Beside other tests that leave the controller alone.
    pub fn shared() -> Self {
        let kubeconfig = CLUSTER.kubeconfig.clone();
        let turn = TURNS.read().unwrap_or_else(PoisonError::into_inner);
        Self { kubeconfig, changed: Cell::default(), _turn: Box::new(turn) }
    }

    /// While no other test uses it.
    pub fn alone() -> Self {
        let kubeconfig = CLUSTER.kubeconfig.clone();
        let turn = TURNS.write().unwrap_or_else(PoisonError::into_inner);
        Self { kubeconfig, changed: Cell::default(), _turn: Box::new(turn) }
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = command(program);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// `kubectl` in Furrow's own namespace, unless the arguments name another.
    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.command("kubectl").args(["-n", "furrow-system"]).args(args).run()
    }

    /// Removes what an earlier run has left in a kind cluster.
    fn clear(&self) {
        self.kubectl(&["delete", "namespaces", "-l", OURS]).ok();
        self.kubectl(&["delete", "persistentvolumes", "-l", OURS]).ok();
        self.uninstall();
        self.kubectl(&["delete", "namespace", "furrow-system", "--ignore-not-found"]).ok();
        self.kubectl(&["create", "namespace", "furrow-system"]).ok();
        self.restrict("furrow-system");
    }

    fn restrict(&self, namespace: &str) {
        self.kubectl(&[
            "label",
            "namespace",
            namespace,
            "pod-security.kubernetes.io/enforce=restricted",
        ])
        .ok();
    }

    /// A pod that sees the node's processes and files.
    fn start_helper(&self) {
        let container = json!({
            "name": "helper", "image": image::OWN, "securityContext": {"privileged": true},
            "volumeMounts": [{"name": "volumes", "mountPath": "/volumes"}],
        });
        let volume = json!({"name": "volumes", "hostPath": {"path": "/run/furrow-test", "type": "DirectoryOrCreate"}});
        let spec = json!({"hostPID": true, "terminationGracePeriodSeconds": 0, "containers": [container], "volumes": [volume]});
        let space = Space::at(self.kubeconfig.clone(), "helper", false);
        self.kubectl(&["label", "namespace", "helper", &format!("{OURS}=yes")]).ok();
        space.start_pod("helper", spec);
    }

    /// Puts a file on the node, and returns its path there.
    pub fn share(&self, file: &Path) -> PathBuf {
        let name = file.file_name().unwrap();
        xtask::link_tree(file, &self.kubeconfig.with_file_name(name)).unwrap();
        Path::new("/run/node").join(name)
    }

    /// Runs a script in the helper's pod.
    #[track_caller]
    pub fn on_node(&self, script: &str) -> String {
        self.kubectl(&["exec", "-n", "helper", "helper", "--", "sh", "-ec", script]).ok()
    }

    /// Installs or upgrades the chart, with two replicas and these values.
    #[track_caller]
    pub fn install(&self, args: &[&str]) {
        self.changed.set(true);
        self.helm_install(args).ok();
        self.settle();
    }

    fn helm_install(&self, args: &[&str]) -> Output {
        let (repository, tag) = image::FURROW.split_once(':').unwrap();
        let values = format!(
            "replicaCount=2,image.repository={repository},image.tag={tag},runners.resources.requests.cpu=10m"
        );
        let mut helm = helm(
            "upgrade",
            &["--install", "--reset-values", "--wait", "--force-conflicts", "--set", &values],
        );
        helm.args(args).env("KUBECONFIG", &self.kubeconfig).run()
    }

    /// Stops the chart's controllers. The test must end with [`Self::install`].
    pub fn stand_aside(&self) {
        self.changed.set(true);
        self.kubectl(&["scale", "deployment", "furrow", "--replicas=0"]).ok();
    }

    /// Waits until there are just the two replicas, and one of them leads.
    #[track_caller]
    pub fn settle(&self) {
        until(|| {
            let path = "/api/v1/namespaces/furrow-system/pods?labelSelector=app.kubernetes.io/component=controller";
            let pods = api::send(&self.kubeconfig, "GET", path, &Value::Null).unwrap();
            let pods = pods["items"].as_array().unwrap().iter();
            let names = Vec::from_iter(pods.map(|pod| pod["metadata"]["name"].as_str().unwrap()));
            (names.len() == 2 && names.contains(&&*self.leader()))
                .then_some(())
                .ok_or(names.join(" "))
        });
    }

    #[track_caller]
    pub fn uninstall(&self) {
        self.command("helm")
            .args(["uninstall", "furrow", "-n", "furrow-system", "--wait", "--ignore-not-found"])
            .run()
            .ok();
    }

    /// Waits until a replica has the Lease, and returns its name.
    #[track_caller]
    pub fn leader(&self) -> String {
        self.leader_but("")
    }

    #[track_caller]
    pub fn leader_but(&self, old: &str) -> String {
        let lease = "/apis/coordination.k8s.io/v1/namespaces/furrow-system/leases/furrow-leader";
        until(|| {
            let lease =
                api::send(&self.kubeconfig, "GET", lease, &Value::Null).map_err(|(_, why)| why)?;
            let name = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
            (!name.is_empty() && name != old)
                .then(|| name.into())
                .ok_or(format!("the Lease is with {name:?}"))
        })
    }

    /// Sends a signal to the controller in this pod.
    #[track_caller]
    pub fn signal(&self, pod: &str, signal: &str) {
        self.on_node(&format!(
            r#"for p in $(pidof furrow); do if grep -qsz '^FURROW_POD={pod}$' /proc/$p/environ; then kill -{signal} $p; exit; fi; done; false"#
        ));
    }

    /// Kills the leader, and its pod, with no moment to resign. Returns its name.
    #[track_caller]
    pub fn kill_leader(&self) -> String {
        let leader = self.leader();
        self.signal(&leader, "STOP");
        self.kubectl(&["delete", "pod", &leader, "--grace-period=1", "--wait=false"]).ok();
        leader
    }

    /// A new namespace, in which only pods of the `restricted` level can be made.
    pub fn space(&self, name: &str) -> Space {
        let space = Space::at(self.kubeconfig.clone(), name, true);
        self.restrict(name);
        self.kubectl(&["label", "namespace", name, &format!("{OURS}=yes")]).ok();
        space.await_account();
        space
    }

    /// Gives the namespace the claim `data`, which is `/volumes/NAMESPACE` for [`Self::on_node`].
    pub fn claim(&self, space: &Space) {
        let name = &space.name;
        self.on_node(&format!("rm -rf /volumes/{name}; mkdir -m 777 /volumes/{name}"));
        let (size, modes) = (json!({"storage": "1Gi"}), ["ReadWriteOnce"]);
        let spec = json!({"capacity": size, "accessModes": modes, "hostPath": {"path": format!("/run/furrow-test/{name}")}});
        space.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name, "labels": {OURS: "yes"}}, "spec": spec}));
        let spec = json!({"volumeName": name, "storageClassName": "", "accessModes": modes, "resources": {"requests": size}});
        space.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}));
    }
}

impl Space {
    fn await_account(&self) {
        until(|| {
            self.get("serviceaccount", "default").as_object().map(drop).ok_or("no account".into())
        });
    }

    /// Starts a pod, and returns its address.
    #[track_caller]
    pub fn start_pod(&self, name: &str, spec: Value) -> String {
        self.await_account();
        self.apply(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}),
        );
        self.kubectl(&["wait", "--for=condition=Ready", "--timeout=180s", "pod", name]).ok();
        self.get("pod", name)["status"]["podIP"].as_str().unwrap().into()
    }

    /// The names of the runners' pods that are not being deleted.
    pub fn runners(&self) -> Vec<String> {
        let pods = self.list("pods", "furrow.dev/runner").into_iter();
        let staying = pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        staying.map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    pub fn exec(&self, pod: &str, script: &str) -> Output {
        self.kubectl(&["exec", pod, "--", "sh", "-c", script])
    }

    /// Has the pod's runner killed for want of memory, by a process that the kernel takes last.
    pub fn starve(&self, pod: &str) {
        self.exec(pod, PodGate::GLUTTON);
    }

    /// The service account `runner`, which may edit this namespace, in the default profile.
    pub fn trust_runners(&self, mut profile: Value) {
        self.as_user("runner", "edit");
        profile["serviceAccountName"] = "runner".into();
        self.profile("default", profile);
    }
}

/// A Stack whose apply makes a ConfigMap with a generated name and password, and then waits in its pod.
pub struct PodGate<'a> {
    space: &'a Space,
    name: &'a str,
    pub pod: String,
}

impl<'a> PodGate<'a> {
    /// A script that takes all the container's memory.
    pub const GLUTTON: &'static str = "echo 0 >/proc/self/oom_score_adj || true; tail /dev/zero";

    /// Makes the Stack, and waits until its apply is at the gate. A second apply does not wait.
    #[track_caller]
    pub fn enter(space: &'a Space, name: &'a str, mut spec: Value) -> Self {
        let module = format!(
            r#"
resource "random_password" "first" {{ length = 12 }}
resource "kubernetes_config_map_v1" "first" {{
  data = {{ password = random_password.first.result }}
  metadata {{
    generate_name = "first-"
    namespace     = "{}"
    labels        = {{ stack = "{name}" }}
  }}
}}
resource "random_pet" "later" {{ depends_on = [terraform_data.gated] }}
resource "terraform_data" "gated" {{
  depends_on = [kubernetes_config_map_v1.first]
  provisioner "local-exec" {{ command = "touch /tmp/entered; until test -e /tmp/open -o -n \"$OPEN\"; do sleep 0.1; done" }}
}}
"#,
            space.name
        );
        (spec["approval"], spec["retry"]) = (json!("Auto"), json!({"interval": "1h"}));
        space.stack(name, super::inline(&module, spec));
        let pod = until(|| {
            let run = space.runs(name).pop().unwrap_or_default();
            let pod = run["status"]["runner"]["name"]
                .as_str()
                .ok_or(space.get("stack", name).to_string())?;
            let entered = space.exec(pod, "test -e /tmp/entered").code == Some(0);
            entered.then(|| pod.to_owned()).ok_or(run.to_string())
        });
        Self { space, name, pod }
    }

    #[track_caller]
    pub fn open(&self) {
        self.space.exec(&self.pod, "touch /tmp/open").ok();
    }

    /// Lets every later apply through.
    pub fn open_for_good(&self) {
        self.space.edit(self.name, json!({"env": [{"name": "OPEN", "value": "1"}]}));
    }

    /// How many of the first resource exist.
    pub fn made(&self) -> usize {
        self.space.list("configmaps", &format!("stack={}", self.name)).len()
    }
}

impl Drop for Pods {
    /// A test that fails with other values installed must not fail all that follow it.
    fn drop(&mut self) {
        if self.changed.get() && std::thread::panicking() {
            self.helm_install(&[]);
        }
    }
}
