{{- /* Refuses the mixes of values that cannot work. It prints no object. */}}
{{- $values := .Values }}
{{- $config := $values.config | default dict }}
{{- $chosen := include "chandler.choices" . | fromJson }}

{{- if not $values.image.repository }}
  {{- fail "set image.repository to the image that you built from the Dockerfile and pushed; none is published" }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" $values.image.repository }}
  {{- fail "image.repository has a tag or a digest; give that as image.tag or image.digest" }}
{{- end }}

{{- include "chandler.checkRole" . }}

{{- if ne $values.source "relay" }}
  {{- if not $values.knative }}
    {{- fail "knative: false needs source: relay, since only the relay can then send events to the worker" }}
  {{- end }}
  {{- if $values.audit }}
    {{- fail "audit: true needs source: relay, since the relay takes the webhook" }}
  {{- end }}
{{- end }}
{{- if and $values.oidc (not $values.knative) }}
  {{- fail "oidc: true needs knative: true; without Knative the worker already checks the relay's token" }}
{{- end }}
{{- if and $chosen.worker (gt (int $values.worker.replicas) 1) (not $chosen.kafka) }}
  {{- fail "worker.replicas above 1 needs kafka: true, since each replica would get only some of the events" }}
{{- end }}

{{- /* These keys go with permissions, which the config cannot change. */}}
{{- $accessValue := get (dict "hub" "role: hub" "member" "member.access") (toString $values.role) | default "the value write" }}
{{- range list
  (list "cluster" "access" ($chosen.write | ternary "write" "read") $accessValue)
  (list "cluster" "namespace" .Release.Namespace "the release's namespace")
  (list "pipelines" "enabled" $values.pipelines "the value pipelines")
  (list "ruleObjects" "enabled" $values.ruleObjects "the value ruleObjects") }}
  {{- $section := get $config (index . 0) | default dict }}
  {{- if and (hasKey $section (index . 1)) (ne (toString (get $section (index . 1))) (toString (index . 2))) }}
    {{- fail (printf "config.%s.%s disagrees with %s, which decides it; take it out" (index . 0) (index . 1) (index . 3)) }}
  {{- end }}
{{- end }}

{{- /* The ApiServerSources and the admission policy are printed for the base config. */}}
{{- if eq $values.source "apiserversource" }}
  {{- range $name, $isOn := dict "ruleObjects" $values.ruleObjects "pipelines" $values.pipelines "config.rules" $config.rules }}
    {{- if $isOn }}
      {{- fail (printf "source: apiserversource does not watch the kinds that %s needs; take source: relay, or source: none and apply what `chandler manifests sources` prints" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if $values.triggerDefaulting }}
  {{- $choices := pick ($config.brokers | default dict) "enabled" "name" "profiles" "namespaceSelector" "namespace-selector" "triggerSelector" "trigger-selector" }}
  {{- range $key, $_ := merge $choices (pick $config "protectedNamespaces") }}
    {{- fail (printf "triggerDefaulting repeats the default config, and yours sets %s; turn it off, and apply what `chandler manifests admission` prints" $key) }}
  {{- end }}
{{- end }}

{{- /* Serving's webhook would refuse these halfway through an install, and not name the flag. */}}
{{- if $chosen.knative }}
  {{- $worker := $values.worker }}
  {{- $needed := dict }}
  {{- range list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
    {{- if get $worker . }}
      {{- $_ := set $needed (lower .) . }}
    {{- end }}
  {{- end }}
  {{- range $worker.extraEnv }}
    {{- if has .name (list "PORT" "K_SERVICE" "K_CONFIGURATION" "K_REVISION") }}
      {{- fail (printf "worker.extraEnv has %s, which Knative Serving sets itself; take it out" .name) }}
    {{- end }}
    {{- if or (.valueFrom).fieldRef (.valueFrom).resourceFieldRef }}
      {{- $_ := set $needed "fieldref" "extraEnv" }}
    {{- end }}
  {{- end }}
  {{- $volumeFlags := dict "persistentVolumeClaim" "persistent-volume-claim" "csi" "volumes-csi"
    "hostPath" "volumes-hostpath" "image" "volumes-image" "ephemeral" "volumes-ephemeral" }}
  {{- range $worker.extraVolumes }}
    {{- range keys . }}
      {{- with get $volumeFlags . }}
        {{- $_ := set $needed . "extraVolumes" }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range $end, $value := $needed }}
    {{- $flag := print "kubernetes.podspec-" $end }}
    {{- if not (has $flag $values.knativeFeatures) }}
      {{- fail (printf "worker.%s needs Knative Serving's flag %s; enable it in config-features, and list it in knativeFeatures" $value $flag) }}
    {{- end }}
  {{- end }}
{{- end }}
