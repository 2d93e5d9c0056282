//! Runs a kubeconfig's exec plugin. The library would do that on a thread that answers probes, with no timeout.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::{DateTime, Utc};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

/// Less than a request may take, so that the plugin is named as the cause.
const TIMEOUT: Duration = Duration::from_secs(20);
/// A person may have to sign in with a browser.
const INTERACTIVE_TIMEOUT: Duration = Duration::from_mins(5);
const MAX_QUOTED_BYTES: usize = 300;

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    pub expiration_timestamp: Option<DateTime<Utc>>,
}

impl Credential {
    pub fn put_into(self, user: &mut AuthInfo) {
        let present = |value: Option<String>| value.filter(|value| !value.is_empty());
        user.token = present(self.token).map(Into::into);
        user.client_certificate_data = present(self.client_certificate_data).map(|pem| BASE64_STANDARD.encode(pem));
        user.client_key_data = present(self.client_key_data).map(|pem| BASE64_STANDARD.encode(pem).into());
    }
}

pub fn is_interactive(plugin: &ExecConfig) -> bool {
    plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal()
}

/// The error names the program, and neither its arguments nor what it printed as its answer.
pub async fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let is_interactive = is_interactive(plugin);
    let mut info =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &plugin.cluster {
        info["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten().filter_map(|entry| Some((entry.get("name")?, entry.get("value")?)));
    let mut command = tokio::process::Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    if !is_interactive {
        command.stdin(Stdio::null()).stderr(Stdio::piped());
    }
    let failed = |cause: String| format!("the kubeconfig's exec plugin {program} {}", cause.trim_end());
    let child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().map_err(|error| {
        failed(format!("cannot be started: {error}. {}", plugin.install_hint.as_deref().unwrap_or_default()))
    })?;
    let patience = if is_interactive { INTERACTIVE_TIMEOUT } else { TIMEOUT };
    let output = tokio::time::timeout(patience, child.wait_with_output()).await;
    let output = output.map_err(|_| failed(format!("did not end in {} s", patience.as_secs())))?;
    let output = output.map_err(|error| failed(format!("cannot be read: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let last_line = said.trim().lines().last().unwrap_or_default();
        let quoted = &last_line[..last_line.floor_char_boundary(MAX_QUOTED_BYTES)];
        return Err(failed(format!("failed with {}. {quoted}", output.status)));
    }
    let answer = serde_json::from_slice::<ExecCredential>(&output.stdout).map(|answer| answer.status).ok();
    let usable = answer.filter(|status| status.token.is_some() || status.client_certificate_data.is_some());
    usable.ok_or_else(|| failed("printed no ExecCredential with a token or a certificate".to_owned()))
}
