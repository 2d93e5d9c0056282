//! Stands in for the kubelet and for SinkBinding. A container gets its own arguments, environment, volumes and
//! ServiceAccount. Only places change: mounts move under a temporary folder, and addresses to loopback.

use std::collections::BTreeMap;

use base64::Engine as _;

use super::*;

pub struct Pod {
    pub server: Server,
    _root: TempDir,
}

/// The URL that stands for each Broker and Service, by its name.
pub type Addresses<'a> = &'a [(&'a str, &'a str)];

impl Pod {
    /// Returns once its probes pass.
    pub fn start(cluster: &Cluster, manifests: &Manifests, name: &str, addresses: Addresses<'_>, port: u16) -> Self {
        let workload = manifests.workloads().into_iter().find(|workload| workload["metadata"]["name"] == name).unwrap();
        let (spec, root) = (&workload["spec"]["template"]["spec"], TempDir::new().unwrap());
        let (container, account) = (&spec["containers"][0], text(&spec["serviceAccountName"]));
        let namespace = manifests.namespace();
        let mounts = each(&container["volumeMounts"]);
        let moved = |given: &str| {
            let paths = mounts.iter().map(|mount| text(&mount["mountPath"]));
            paths.fold(given.to_owned(), |given, path| given.replace(path, &format!("{}{path}", root.path().display())))
        };
        for mount in mounts {
            let volume = each(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            let folder = PathBuf::from(moved(text(&mount["mountPath"])));
            std::fs::create_dir_all(&folder).unwrap();
            for (file, content) in files(cluster, namespace, account, volume) {
                std::fs::write(folder.join(file), moved(&content)).unwrap();
            }
        }

        let variables =
            each(&container["env"]).iter().map(|variable| (text(&variable["name"]), text(&variable["value"])));
        let mut env: BTreeMap<&str, &str> = variables.collect();
        let address_of = |name: &str| addresses.iter().find(|(known, _)| *known == name).expect(name).1;
        // A member's is its hub's URL, which the test has chosen.
        if let Some(sink) = env.get_mut("K_SINK").filter(|sink| !sink.starts_with("http://127.0.0.1:")) {
            let service = sink.strip_prefix("http://").unwrap().strip_suffix(&format!(".{namespace}.svc")).unwrap();
            assert_eq!(manifests.named("Service", service)["spec"]["ports"][0]["port"], 80);
            *sink = address_of(service);
        }
        for binding in
            manifests.of_kind("SinkBinding").into_iter().filter(|binding| binding["spec"]["subject"]["name"] == name)
        {
            env.extend([("K_SINK", address_of(text(&binding["spec"]["sink"]["ref"]["name"]))), ("K_CE_OVERRIDES", "")]);
        }
        if workload["kind"] == "Service" {
            env.insert("PORT", "8080");
        }
        let is_address = |variable: &&Value| variable["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP";
        if let Some(variable) = each(&container["env"]).iter().find(is_address) {
            env.insert(text(&variable["name"]), "127.0.0.1");
        }

        cluster.await_roles(account, &manifests.objects);
        let kubeconfig = cluster.kubeconfig(&cluster.url, &token(cluster, namespace, account, json!({})));
        let mut args = Vec::from_iter(each(&container["args"]).iter().map(|arg| moved(text(arg))));
        assert_eq!(args.pop().unwrap(), "--ops-listen=:9464");
        let command = || {
            let command =
                Chandler::new(&Vec::from_iter(args.iter().map(String::as_str))).env("KUBECONFIG", &kubeconfig);
            env.iter().fold(command, |command, (name, value)| command.env(name, value))
        };
        if env.contains_key("PORT") {
            // It gets as far as trying to listen on all interfaces, so its config says who may send.
            let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let tried = command().env("PORT", taken.local_addr().unwrap().port().to_string()).run();
            assert!(tried.stderr.contains("cannot listen on 0.0.0.0"), "{}", tried.stderr);
        }
        let server = command().start_on(port);
        for probe in ["readinessProbe", "livenessProbe"].map(|probe| &container[probe]["httpGet"]) {
            let url =
                format!("{}{}", if probe["port"] == "ops" { &server.ops } else { &server.url }, text(&probe["path"]));
            until("the probe passes", || http().get(&url).send().unwrap().status() == 200);
        }
        Self { server, _root: root }
    }
}

pub fn token(cluster: &Cluster, namespace: &str, account: &str, spec: Value) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
    text(&cluster.create(&path, &json!({"spec": spec}))["status"]["token"]).to_owned()
}

fn files(cluster: &Cluster, namespace: &str, account: &str, volume: &Value) -> Vec<(String, String)> {
    let data = |resource: &str, name: &Value| {
        let object = cluster.get(&format!("/api/v1/namespaces/{namespace}/{resource}/{}", text(name))).unwrap();
        object["data"].as_object().unwrap().clone().into_iter()
    };
    let secret = |name: &Value| {
        let decoded = |value: Value| String::from_utf8(base64::prelude::BASE64_STANDARD.decode(text(&value)).unwrap());
        Vec::from_iter(data("secrets", name).map(|(file, value)| (file, decoded(value).unwrap())))
    };
    if let Some(projected) = volume.pointer("/projected/sources/0/serviceAccountToken") {
        vec![(
            text(&projected["path"]).to_owned(),
            token(cluster, namespace, account, json!({"audiences": [projected["audience"]]})),
        )]
    } else if let Some(sources) = volume.pointer("/projected/sources") {
        each(sources).iter().flat_map(|source| secret(&source["secret"]["name"])).collect()
    } else if let Some(name) = volume.pointer("/secret/secretName") {
        secret(name)
    } else {
        data("configmaps", &volume["configMap"]["name"]).map(|(file, value)| (file, text(&value).to_owned())).collect()
    }
}
