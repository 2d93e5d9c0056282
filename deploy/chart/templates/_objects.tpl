{{/*
The chart is made from copies of the kustomize tree's files, which deploy/renew-chart puts in files/. A template reads
the objects of a file, changes them as the components would, and prints them. Each helper takes a list of arguments.
*/}}

{{/* The worker's account and role, as `chandler manifests rbac` names them. The others' names start with it. */}}
{{- define "chandler.account" }}
  {{- $instance := (.Values.config).instance | default "default" }}
  {{- eq $instance "default" | ternary "chandler" (print "chandler-" $instance) }}
{{- end }}

{{/* ROOT FILE: the text of a file, for this release's namespace and instance. The accounts and their roles are renamed
with the instance, and no other object is. */}}
{{- define "chandler.text" }}
  {{- $root := index . 0 }}
  {{- $path := printf "files/%s" (index . 1) }}
  {{- $namespace := $root.Release.Namespace }}
  {{- $instance := ($root.Values.config).instance | default "default" }}
  {{- $text := $root.Files.Get $path | required (printf "the chart lacks %s" $path) | replace "\r\n" "\n" }}
  {{- $account := include "chandler.account" $root }}
  {{- if hasSuffix "rbac.yaml" $path }}
    {{- $text = replace "name: chandler" (print "name: " $account) $text }}
  {{- else }}
    {{- $text = $text
      | replace "serviceAccountName: chandler" (print "serviceAccountName: " $account)
      | replace "name: chandler-source" (printf "name: %s-source" $account)
      | replace "ClusterRole, name: chandler" (print "ClusterRole, name: " $account)
      | replace ":chandler-relay" (printf ":%s-relay" $account) }}
  {{- end }}
  {{- regexReplaceAll "namespace: chandler([,}\n])" $text (printf "namespace: %q${1}" $namespace)
    | replace "system:serviceaccount:chandler:" (printf "system:serviceaccount:%s:" $namespace)
    | replace "chandler-state-default" (printf "chandler-state-%s" $instance | quote)
    | replace "chandler.dev/instance: default" (printf "chandler.dev/instance: %q" $instance) }}
{{- end }}

{{/* ROOT FILE...: the objects of these files, as a JSON array. */}}
{{- define "chandler.read" }}
  {{- $objects := list }}
  {{- range $file := rest . }}
    {{- range include "chandler.text" (list (first $) $file) | splitList "\n---\n" }}
      {{- with fromYaml . }}
        {{- $objects = append $objects . }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toJson $objects }}
{{- end }}

{{/* ROOT OBJECT: prints it as a document, with the user's labels and annotations. */}}
{{- define "chandler.print" }}
  {{- $values := (index . 0).Values }}
  {{- $object := index . 1 }}
  {{- include "chandler.addKeys" (list $object.metadata "labels" $values.labels "labels") }}
  {{- include "chandler.addKeys" (list $object.metadata "annotations" $values.annotations "annotations") }}
  {{- printf "\n---\n%s\n" (toYaml $object) }}
{{- end }}

{{/* ROOT FILE...: prints the objects of these files as they are. */}}
{{- define "chandler.printFiles" }}
  {{- range include "chandler.read" . | fromJsonArray }}
    {{- include "chandler.print" (list (first $) .) }}
  {{- end }}
{{- end }}
