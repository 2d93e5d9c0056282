{{/* What the chart takes from the components' kustomization.yaml: their files of the config, and their permissions. */}}

{{/* The chosen components that have either, as a JSON map from each one's folder to its kustomization. */}}
{{- define "chandler.components" }}
  {{- $choices := include "chandler.choices" . | fromJson }}
  {{- $chosen := merge (pick .Values "audit" "oidc" "pipelines") (pick $choices "kafka" "plain" "write") }}
  {{- $_ := set $chosen "rules" .Values.ruleObjects }}
  {{- $components := dict }}
  {{- range $name, $isOn := $chosen }}
    {{- if $isOn }}
      {{- $folder := printf "components/%s/" $name }}
      {{- $_ := set $components $folder (include "chandler.text" (list $ (print $folder "kustomization.yaml")) | fromYaml) }}
    {{- end }}
  {{- end }}
  {{- toJson $components }}
{{- end }}

{{/* The files of the config, as a JSON map. The worker lays them over each other in the order of their names. */}}
{{- define "chandler.configFiles" }}
  {{- $files := dict "00-base.yaml" (include "chandler.text" (list . "base/config.yaml")) }}
  {{- range $folder, $component := include "chandler.components" . | fromJson }}
    {{- range (first $component.configMapGenerator).files }}
      {{- $names := splitList "=" . }}
      {{- $_ := set $files (first $names) (include "chandler.text" (list $ (print $folder (last $names)))) }}
    {{- end }}
  {{- end }}
  {{- if eq .Values.role "hub" }}
    {{- $_ := set $files "60-hub.yaml" (printf "%s\n" (include "chandler.hubConfig" .)) }}
  {{- else if eq .Values.role "member" }}
    {{- $_ := set $files "60-member.yaml" (printf "%s\n" (include "chandler.memberConfig" .)) }}
  {{- end }}
  {{- /* What the overlay chooses for a new installation, without its comments, which invite edits. */}}
  {{- $overlay := include "chandler.text" (list . "overlay/config.yaml") | fromYaml }}
  {{- $_ := set $files "90-overlay.yaml" (printf "%s\n" (toYaml $overlay)) }}
  {{- set $files "90-values.yaml" (printf "%s\n" (.Values.config | default dict | toYaml)) | toJson }}
{{- end }}

{{/* ROOT ROLE: adds to a ClusterRole the rules that the components' patches add. A patch with a selector is for a writer. */}}
{{- define "chandler.patchRole" }}
  {{- $root := index . 0 }}
  {{- $role := index . 1 }}
  {{- $choices := include "chandler.choices" $root | fromJson }}
  {{- range $folder, $component := include "chandler.components" $root | fromJson }}
    {{- range $component.patches }}
      {{- $target := .target | default dict }}
      {{- $isForRole := and (eq (get $target "kind") "ClusterRole") (eq (get $target "name") $role.metadata.name) }}
      {{- if and $isForRole (or $choices.write (not $target.labelSelector)) }}
        {{- range or .patch (include "chandler.text" (list $root (print $folder .path))) | fromYamlArray }}
          {{- if eq .path "/rules/-" }}
            {{- include "chandler.addItems" (list $role "rules" (list .value)) }}
          {{- end }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
