//! Runs the binary, as a command or as a server.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, found, http, until};

pub struct Chandler {
    command: Command,
    dir: TempDir,
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Server {
    pub process: Process,
    pub url: String,
    pub ops: String,
    dir: TempDir,
}

impl Chandler {
    pub fn new(args: &[&str]) -> Self {
        Self::at(Path::new(env!("CARGO_BIN_EXE_chandler")), args)
    }

    /// With an empty environment, so that it can find no cluster and no sink but the test's own.
    pub fn at(binary: &Path, args: &[&str]) -> Self {
        let (mut command, dir) = (Command::new(binary), TempDir::new().unwrap());
        command.args(args).env_clear().env("HOME", dir.path()).current_dir(dir.path());
        Self { command, dir }
    }

    /// Mounted as a ConfigMap is: behind a symlink that is swapped.
    pub fn config(mut self, text: &str) -> Self {
        swap_config(&self.dir, text);
        std::os::unix::fs::symlink("..data/config.yaml", self.dir.path().join("config.yaml")).unwrap();
        self.command.args(["-c", "config.yaml"]);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn run(self) -> Finished {
        self.run_with(b"")
    }

    pub fn run_with(mut self, stdin: &[u8]) -> Finished {
        let mut child =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn start(self) -> Server {
        self.start_on(0)
    }

    pub fn start_on(self, port: u16) -> Server {
        self.start_on_both(port, 0)
    }

    pub fn start_on_both(mut self, port: u16, ops: u16) -> Server {
        self.command
            .args(["--listen", &format!("127.0.0.1:{port}"), "--ops-listen", &format!("127.0.0.1:{ops}")])
            .stdin(Stdio::null());
        self.command.stdout(std::fs::File::create(self.dir.path().join("stdout")).unwrap());
        let mut process = Process::spawn(&mut self.command, self.dir.path().join("chandler.log"));
        let listening: Value = found("it listens", || {
            process.assert_alive();
            process
                .log()
                .lines()
                .filter_map(|line| serde_json::from_str(line).ok())
                .find(|line: &Value| line["message"] == "listening")
        });
        let url = |field: &str| format!("http://{}", listening[field].as_str().unwrap());
        Server { process, url: url("listen"), ops: url("ops"), dir: self.dir }
    }
}

fn swap_config(dir: &TempDir, text: &str) {
    let version: PathBuf = format!("..{}", fastrand::u64(..)).into();
    std::fs::create_dir(dir.path().join(&version)).unwrap();
    std::fs::write(dir.path().join(&version).join("config.yaml"), text).unwrap();
    std::os::unix::fs::symlink(version, dir.path().join("..next")).unwrap();
    std::fs::rename(dir.path().join("..next"), dir.path().join("..data")).unwrap();
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

impl Server {
    /// Status and body.
    pub fn post(&self, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> (u16, String) {
        let request = headers
            .iter()
            .fold(http().post(&self.url), |request, (name, value)| request.header(*name, value.as_bytes()));
        let response = request.body(body.into()).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    #[track_caller]
    pub fn send(&self, event: &Value) {
        assert_eq!(
            self.post(&[("content-type", "application/cloudevents+json")], event.to_string()),
            (202, String::new())
        );
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let response = http().get(format!("{}{path}", self.ops)).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// The sum of the series whose name and labels start like this, after `chandler_`.
    pub fn metric(&self, series: &str) -> u64 {
        let metrics = self.get("/metrics").1;
        let lines = metrics.lines().filter(|line| line.starts_with(&format!("chandler_{series}")));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    pub fn mirror(&self) -> Value {
        serde_json::from_str(&self.get("/debug/mirror").1).unwrap()
    }

    pub fn stdout(&self) -> PathBuf {
        self.dir.path().join("stdout")
    }

    /// The results that it has written to stdout.
    pub fn results(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.stdout()).unwrap();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn logs(&self, part: &str) -> String {
        found(&format!("the log says {part:?}"), || {
            self.process.log().lines().find(|line| line.contains(part)).map(str::to_owned)
        })
    }

    /// It is the writer, and has nothing left to do.
    #[track_caller]
    pub fn settles(&self) {
        until("the worker has settled", || {
            let metrics = self.get("/metrics").1;
            ["writer 1", "effects_pending 0", "results_pending 0"]
                .iter()
                .all(|line| metrics.contains(&format!("\nchandler_{line}\n")))
        });
    }

    pub fn swap_config(&self, text: &str) {
        swap_config(&self.dir, text);
    }

    /// Returns once the change has been loaded or refused. A hub's members take it in later, at their next tick.
    pub fn reconfigure(&self, text: &str) {
        // The metric counts a change before the engine has it. These lines are logged afterwards.
        let handled = || {
            let log = self.process.log();
            log.matches("config reloaded").count() + log.matches("the last good config stays in use").count()
        };
        let before = handled();
        self.swap_config(text);
        until("the config is loaded or refused", || handled() > before);
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.process.signal("TERM");
        assert_eq!(found("it exits", || self.process.child.try_wait().unwrap()).code(), Some(0));
    }
}
