{{/* ROOT TEMPLATE NAME: puts the image, and the values under `worker` or `relay`, into a pod template. */}}
{{- define "chandler.fillPod" }}
  {{- $root := index . 0 }}
  {{- $template := index . 1 }}
  {{- $name := index . 2 }}
  {{- $values := get $root.Values $name }}
  {{- $container := first $template.spec.containers }}

  {{- with $root.Values.image }}
    {{- $version := printf ":%s" (.tag | default $root.Chart.AppVersion) }}
    {{- with .digest }}
      {{- $version = printf "@%s" . }}
    {{- end }}
    {{- $_ := set $container "image" (print .repository $version) }}
    {{- with .pullPolicy }}
      {{- $_ := set $container "imagePullPolicy" . }}
    {{- end }}
  {{- end }}
  {{- include "chandler.addItems" (list $template.spec "imagePullSecrets" $root.Values.imagePullSecrets) }}
  {{- $_ := set $container "resources" ($values.resources | default dict) }}

  {{- /* Serving refuses these fields unless a flag is on, so an empty one is left out. */}}
  {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
    {{- if $value }}
      {{- $_ := set $template.spec $field $value }}
    {{- end }}
  {{- end }}

  {{- /* The digest does the job of the kustomize tree's chandler.dev/access. */}}
  {{- $_ := unset $template.metadata.annotations "chandler.dev/access" }}
  {{- $_ := set $template.metadata.annotations "chandler.dev/restart-keys" (include "chandler.restartDigest" $root) }}

  {{- include "chandler.addKeys" (list $template.metadata "labels" $values.podLabels (print $name ".podLabels")) }}
  {{- include "chandler.addKeys" (list $template.metadata "annotations" $values.podAnnotations (print $name ".podAnnotations")) }}
  {{- include "chandler.addNamed" (list $container "env" $values.extraEnv (print $name ".extraEnv")) }}
  {{- include "chandler.addNamed" (list $template.spec "volumes" $values.extraVolumes (print $name ".extraVolumes")) }}
  {{- include "chandler.addItems" (list $container "volumeMounts" $values.extraVolumeMounts) }}
{{- end }}
