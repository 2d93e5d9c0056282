{{/* Refuses the values that a hub or a member cannot work with, and theirs in another role. */}}
{{- define "chandler.checkRole" }}
  {{- $values := .Values }}
  {{- $hub := $values.hub | default dict }}
  {{- $member := $values.member | default dict }}
  {{- if eq $values.role "hub" }}
    {{- include "chandler.checkHub" . }}
  {{- else if hasKey ($values.config | default dict) "fleet" }}
    {{- fail "config.fleet needs role: hub; a member takes the hub's rules, and not that key" }}
  {{- else if or $hub.clusters $hub.memberTokenSecrets $hub.kubeconfigSecrets $hub.allowFrom }}
    {{- fail "the values under hub need role: hub" }}
  {{- end }}
  {{- if eq $values.role "member" }}
    {{- include "chandler.checkMember" . }}
  {{- else if or $member.name $member.hubUrl (has $member.access (list "read" "write")) }}
    {{- fail "the values under member need role: member" }}
  {{- end }}
  {{- if has $values.role (list "hub" "member") }}
    {{- if $values.ruleObjects }}
      {{- fail "ruleObjects: true needs role: standalone, since a hub takes its rules from its config alone" }}
    {{- end }}
    {{- if $values.oidc }}
      {{- fail "oidc: true needs role: standalone, since a hub knows each member by its own token or topic" }}
    {{- end }}
    {{- if ne $values.source "relay" }}
      {{- fail (printf "source: %s needs role: standalone, since a hub's events come from its members' relays" $values.source) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "chandler.checkHub" }}
  {{- $values := .Values }}
  {{- $config := $values.config | default dict }}
  {{- if not ($config.kafka).brokers }}
    {{- fail "role: hub needs config.kafka.brokers, since each cluster is a topic" }}
  {{- end }}
  {{- if $values.write }}
    {{- fail "a hub does not write to its own cluster; take write: true out, and give a member access: write under hub.clusters" }}
  {{- end }}
  {{- range $name, $isOn := pick $values "audit" "creator" "triggerDefaulting" }}
    {{- if $isOn }}
      {{- fail (printf "%s: true does nothing for a hub; set it in each member's values" $name) }}
    {{- end }}
  {{- end }}
  {{- if hasKey ($config.fleet | default dict) "clusters" }}
    {{- fail "config.fleet.clusters would replace the entries that the chart makes; move them to hub.clusters" }}
  {{- end }}
  {{- $sender := ($config.senders).worker }}
  {{- if and (kindIs "map" $sender) (hasKey $sender "tls") (not ($config.fleet).advertise) }}
    {{- fail "config.senders.worker.tls needs config.fleet.advertise, since no certificate names a pod's address; or end TLS at an Ingress" }}
  {{- end }}
  {{- range $values.hub.clusters }}
    {{- if and (has .access (list "read" "write")) (not .kubeconfig) (not $values.hub.kubeconfigSecrets) }}
      {{- fail (printf "%s in hub.clusters has access: %s, which needs its kubeconfig in one of hub.kubeconfigSecrets" .name .access) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "chandler.checkMember" }}
  {{- $values := .Values }}
  {{- $member := $values.member }}
  {{- $config := $values.config | default dict }}
  {{- $brokers := ($config.kafka).brokers }}
  {{- if not $member.name }}
    {{- fail "role: member needs member.name, the cluster's name in the fleet" }}
  {{- end }}
  {{- if and ($config.cluster).name (ne (toString $config.cluster.name) $member.name) }}
    {{- fail "config.cluster.name disagrees with member.name, which decides it; take it out" }}
  {{- end }}
  {{- if $values.write }}
    {{- fail "a member has no worker; take write: true out, and set member.access: write to let the hub write here" }}
  {{- end }}
  {{- if not (or $member.hubUrl $brokers) }}
    {{- fail "role: member needs member.hubUrl, or config.kafka.brokers to publish to its topic" }}
  {{- end }}
  {{- with $member.hubUrl }}
    {{- if or $brokers $values.kafka }}
      {{- fail "a member publishes to member.hubUrl or to Kafka, and not to both; take one out" }}
    {{- end }}
    {{- if not (regexMatch "^https?://[^/?#\\s]+[^?#\\s]*$" .) }}
      {{- fail "write member.hubUrl as a URL, like https://hub.example.com" }}
    {{- end }}
    {{- if regexMatch "[^/]/clusters(/|$)" . }}
      {{- fail "take /clusters/NAME off member.hubUrl; the chart adds it" }}
    {{- end }}
  {{- end }}
{{- end }}
