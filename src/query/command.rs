//! The kubectl commands that do what a query or a mutation does. They are meant to be pasted into a shell.

use serde_json::Value;

use super::Fault;
use super::selection::checked_namespace;
use crate::object::{Key, Kind, KindSpec, name};
use crate::settings::ClusterSettings;
use crate::syntax::{json, yaml};

const MAX_OBJECTS: usize = 50;
const MAX_VALUES: usize = 100_000;

pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// `kubectl VERB RESOURCE/NAME`, a form in which no name can pass for a flag.
pub fn on_object(verb: &str, spec: &KindSpec, key: &Key, flags: &str) -> String {
    let place = if key.namespace().is_empty() { String::new() } else { format!(" -n {}", key.namespace()) };
    format!("kubectl {verb} {}{place}{flags}", quoted(&format!("{}/{}", spec.group_resource(), key.name())))
}

pub fn dry_run_flag(dry_run: bool) -> &'static str {
    if dry_run { " --dry-run=server" } else { "" }
}

/// Puts the revision among the approved ones, as the last file of the config that `deploy/` installs.
pub fn to_approve(settings: &ClusterSettings, revision: &str) -> String {
    let approved = settings.cluster.approved_rollouts.iter().map(|approved| approved.0.as_str());
    let file = format!("cluster: {{approvedRollouts: [{}]}}", Vec::from_iter(approved.chain([revision])).join(", "));
    let namespace = settings.cluster.namespace.as_ref().map_or("chandler", |label| &label.0);
    let patch = quoted(&serde_json::json!({"data": {"99-approved-rollouts.yaml": file}}).to_string());
    format!("kubectl patch configmap/chandler-config -n {namespace} --type merge -p {patch}")
}

/// How manifests are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Apply { force: bool },
    Create,
}

/// Manifests, checked as far as that can be done without the API server.
pub struct Manifests {
    pub objects: Vec<(Key, Value)>,
    pub method: Method,
    pub dry_run: bool,
    pub command: String,
}

impl Manifests {
    pub fn parse(text: &str, namespace: Option<&str>, method: Method, dry_run: bool) -> Result<Self, Fault> {
        let namespace = checked_namespace(namespace)?;
        let mut objects = keyed_objects(text, namespace).map_err(|cause| Fault::argument("yaml", cause))?;
        // kubectl drops it too. The API server would refuse it, though not in a dry run.
        for (_, object) in objects.iter_mut().filter(|_| method == Method::Create) {
            json::take(&mut object["metadata"], "resourceVersion");
        }
        // The mirror's copy of a Secret looks like this, and an apply removes what it leaves out.
        let lacks_data = |(key, object): &(Key, Value)| {
            key.kind().is_secret() && object["data"].is_null() && object["stringData"].is_null()
        };
        if method != Method::Create
            && let Some(index) = objects.iter().position(lacks_data)
        {
            let cause = "applying a Secret without data could empty it; write data: {} if you mean that";
            return Err(Fault::argument("yaml", format!("object {}: {cause}", index + 1)));
        }
        let verb = match method {
            Method::Apply { force: true } => "apply --server-side --force-conflicts",
            Method::Apply { force: false } => "apply --server-side",
            Method::Create => "create",
        };
        let place = namespace.map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let command = format!("kubectl {verb}{}{place} -f {}", dry_run_flag(dry_run), file_argument(text, &objects));
        Ok(Self { objects, method, dry_run, command })
    }
}

/// The objects in a YAML text, with each List replaced by its items.
pub fn keyed_objects(text: &str, namespace: Option<&str>) -> Result<Vec<(Key, Value)>, String> {
    let mut values_left = MAX_VALUES;
    let documents = yaml::parse_within(text, &mut values_left);
    let documents = documents.map_err(|(line, cause)| format!("line {line}: {cause}"))?;
    let objects: Vec<Value> = documents.into_iter().flat_map(json::objects_of).collect();
    if objects.is_empty() {
        return Err("it is empty".to_owned());
    }
    if objects.len() > MAX_OBJECTS {
        return Err(format!("it has {} objects, and must have from 1 to {MAX_OBJECTS}", objects.len()));
    }
    let mut keyed = Vec::new();
    for (index, object) in objects.into_iter().enumerate() {
        let key = key_of(&object, namespace).map_err(|cause| format!("object {}: {cause}", index + 1))?;
        keyed.push((key, object));
    }
    Ok(keyed)
}

fn key_of(object: &Value, namespace: Option<&str>) -> Result<Key, String> {
    let kind = Kind::checked(json::text(object, "/apiVersion"), json::text(object, "/kind"))?;
    let own = Some(json::text(object, "/metadata/namespace")).filter(|own| !own.is_empty());
    if let Some((own, given)) = own.zip(namespace).filter(|(own, given)| own != given) {
        return Err(format!("its namespace differs from the one given: it is {own:?}, and has to be {given:?}"));
    }
    let namespace = own.or(namespace).unwrap_or_default();
    Key::checked(&kind, namespace, json::text(object, "/metadata/name")).map_err(|error| error.0)
}

/// What follows `-f`: a here-document that no line of the text can end. A Secret is not repeated, since a shell's
/// history is no place for it.
fn file_argument(text: &str, objects: &[(Key, Value)]) -> String {
    if objects.iter().any(|(key, _)| key.kind().is_secret()) {
        return "YOUR-FILE.yaml".to_owned();
    }
    let mut text = text.replace("\r\n", "\n");
    // A terminal acts on control characters, tabs among them, so such a text is written anew with escapes.
    if text.contains(|c: char| c.is_control() && c != '\n') {
        text = objects.iter().map(|(_, object)| format!("---\n{}\n", json::yaml_safe(object))).collect();
    }
    if !text.ends_with('\n') {
        text.push('\n');
    }
    let has_eof_line = text.lines().any(|line| line == "EOF");
    let end = if has_eof_line { format!("EOF_{}", name::digest([&text])) } else { "EOF".to_owned() };
    format!("- <<'{end}'\n{text}{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const APPLY: Method = Method::Apply { force: false };

    /// What a shell passes to a stand-in for kubectl: its arguments, one a line, and its input.
    fn through_a_shell(command: &str) -> String {
        let script = format!("kubectl() {{ printf '%s\\n' \"$@\"; cat; }}\n{command}");
        let mut shell = std::process::Command::new("sh");
        String::from_utf8(shell.args(["-c", &script]).stdin(std::process::Stdio::null()).output().unwrap().stdout)
            .unwrap()
    }

    #[test]
    fn a_name_stays_one_word_in_a_shell() {
        let spec = KindSpec::parse("roles.rbac.authorization.k8s.io/v1").unwrap();
        let command = on_object("get", &spec, &Key::new(&spec.kind, "a", "--all '$(echo x)'"), "");
        assert_eq!(through_a_shell(&command), "get\nroles.rbac.authorization.k8s.io/--all '$(echo x)'\n-n\na\n");
    }

    #[test]
    fn a_manifest_reaches_kubectl_unchanged() {
        let text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: \"$HOME\nEOF\n`echo x`\"}}\n";
        let command = Manifests::parse(text, Some("b"), APPLY, true).unwrap().command;
        assert_eq!(through_a_shell(&command), format!("apply\n--server-side\n--dry-run=server\n-n\nb\n-f\n-\n{text}"));
    }

    #[test]
    fn a_secret_is_neither_repeated_nor_emptied() {
        let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: b}\n";
        assert!(Manifests::parse(secret, None, APPLY, false).err().unwrap().message.contains("could empty it"));
        let apply = Manifests::parse(&format!("{secret}stringData: {{a: hidden}}"), None, APPLY, false).unwrap();
        assert_eq!(apply.command, "kubectl apply --server-side -f YOUR-FILE.yaml");
    }
}
