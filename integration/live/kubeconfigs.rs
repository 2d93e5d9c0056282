//! Kubeconfigs as people have them. Where it can, kubectl shows what is right.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;

const READ: &str = "cluster: {access: read, resync: 2s}\ncatalog: {enabled: false}\nexports: {enabled: false}";

/// The administrator's kubeconfig, after a change to its cluster and its user.
fn kubeconfig(cluster: &Cluster, change: impl FnOnce(&mut Value, &mut Value)) -> PathBuf {
    let mut config: Value = serde_json::from_slice(&std::fs::read(cluster.admin_kubeconfig()).unwrap()).unwrap();
    let mut user = config["users"][0]["user"].take();
    change(&mut config["clusters"][0]["cluster"], &mut user);
    config["users"][0]["user"] = user;
    cluster.file(&config).into()
}

fn plan(kubeconfig: impl AsRef<std::ffi::OsStr>) -> Chandler {
    Chandler::new(&["plan", "--live"]).config(READ).env("KUBECONFIG", kubeconfig)
}

/// A SOCKS5 proxy that takes every connection to one server. Returns its URL.
fn socks_proxy(server: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("https://").to_owned();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                assert!(client.read(&mut [0; 512]).unwrap() > 2);
                client.write_all(answer).unwrap();
            }
            let onward = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), onward.try_clone().unwrap()), (onward, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    url
}

#[test]
fn missing_files_and_proxies_are_treated_as_kubectl_treats_them() {
    let cluster = Cluster::start_quiet();
    let plain = cluster.admin_kubeconfig();
    assert!(plan(format!("missing::{}:gone", plain.display())).run().ok().contains("namespaces."));
    let closed = format!("http://127.0.0.1:{}", free_port());
    plan(&plain).env("HTTPS_PROXY", &closed).env("NO_PROXY", "example.com,").run().ok();

    // Only the proxy knows this name.
    let behind = |proxy_url: Option<&str>| {
        kubeconfig(&cluster, |cluster, _| {
            cluster["server"] = "https://cluster.invalid".into();
            cluster["tls-server-name"] = "127.0.0.1".into();
            cluster["proxy-url"] = proxy_url.into();
        })
    };
    let socks = socks_proxy(&cluster.url);
    cluster.kubectl(&format!("get namespaces --kubeconfig {}", behind(Some(&socks)).display()));
    plan(behind(Some(&socks))).env("NO_PROXY", "*").run().ok();
    plan(behind(None)).env("https_proxy", &socks).env("NO_PROXY", "example.com,").run().ok();

    for (list, cause) in [("missing", "No current-context is set in: missing"), ("broken", "broken: failed to parse")] {
        let finished = plan(list).file("broken", "users: [{token: made-up-token}\nclusters: [").run();
        assert!(finished.status == 2 && finished.stderr.contains(cause), "{}", finished.stderr);
        assert_no_secret(&finished.stderr);
    }
}

/// An exec plugin that counts its runs, and then runs what the test has last put in its script.
struct Plugin(TempDir);

impl Plugin {
    fn does(&self, script: &str) {
        std::fs::write(self.0.path().join("next"), script).unwrap();
        std::fs::rename(self.0.path().join("next"), self.0.path().join("script")).unwrap();
    }

    fn answers(&self, status: Value) {
        let answer =
            json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
        self.does(&format!("printf %s '{answer}'"));
    }

    fn runs(&self) -> usize {
        std::fs::read_to_string(self.0.path().join("runs")).unwrap_or_default().lines().count()
    }

    fn kubeconfig(&self, cluster: &Cluster) -> PathBuf {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable", "command": "/bin/sh",
            "args": ["-c", r#"cd "$FOLDER" && echo "$KUBERNETES_EXEC_INFO" >>runs && . ./script"#],
            "env": [{"name": "FOLDER", "value": self.0.path()}, {"name": "PATH", "value": "/usr/bin:/bin"}]});
        kubeconfig(cluster, |_, user| *user = json!({"exec": exec}))
    }
}

fn worker(kubeconfig: &Path) -> Server {
    Chandler::new(&["serve"]).config(READ).env("KUBECONFIG", kubeconfig).env("TOKIO_WORKER_THREADS", "1").start()
}

#[test]
fn an_exec_plugin_runs_again_after_a_401_and_when_its_certificate_expires() {
    let (mut cluster, authority) = (Cluster::start_quiet(), Authority::new());
    let plugin = Plugin(TempDir::new().unwrap());
    let trusted = plugin.0.path().join("clients.crt");
    std::fs::write(&trusted, authority.certificate()).unwrap();
    cluster.restart_with(&format!("--client-ca-file {}", trusted.display()));
    let kubeconfig = plugin.kubeconfig(&cluster);
    plugin.answers(json!({"token": ADMIN_TOKEN}));
    cluster.kubectl(&format!("get namespaces --kubeconfig {}", kubeconfig.display()));
    let runs = plugin.runs();
    plan(&kubeconfig).run().ok();
    assert_eq!(plugin.runs(), runs + 1);

    let certificate = |until_year, expiry: Option<chrono::DateTime<chrono::Utc>>| {
        let Issued { certificate, key } = authority.issue_to_administrator(until_year);
        json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": expiry})
    };
    plugin.answers(json!({"token": "made-up-revoked"}));
    let worker = worker(&kubeconfig);
    for next in [certificate(2001, None), certificate(2999, Some(chrono::Utc::now()))] {
        let runs = plugin.runs();
        until("the plugin has run again", || plugin.runs() > runs + 1);
        assert_eq!(worker.metric("mirror_complete "), 0);
        plugin.answers(next);
    }
    until("it has listed", || worker.metric("mirror_complete ") == 1);
    let runs = plugin.runs();
    until("the plugin has run for the expiry alone", || plugin.runs() > runs);
    assert_no_secret(&worker.process.log());
}

#[test]
fn an_exec_plugin_that_hangs_or_fails_is_named_and_blocks_no_probe() {
    let (cluster, plugin) = (Cluster::start_quiet(), Plugin(TempDir::new().unwrap()));
    let kubeconfig = plugin.kubeconfig(&cluster);
    plugin.does("echo 'sign in first' >&2; exit 3");
    let failed = plan(&kubeconfig).run().stderr;
    assert!(failed.contains("exec plugin /bin/sh failed with exit status: 3. sign in first"), "{failed}");

    plugin.does("exec sleep 100");
    let runs = plugin.runs();
    let worker = worker(&kubeconfig);
    until("the plugin runs", || plugin.runs() > runs);
    plugin.answers(json!({"token": ADMIN_TOKEN}));
    assert_eq!((worker.get("/healthz").0, plugin.runs()), (200, runs + 1));
    worker.logs("exec plugin /bin/sh did not end in 20 s");
    until("it has listed", || worker.metric("mirror_complete ") == 1);
}
