{{/* Helpers that change a map in place, and print nothing. VALUE is the name of the value, for an error. */}}

{{/* PARENT FIELD MAP VALUE: adds the keys of a map to the map in that field. */}}
{{- define "chandler.addKeys" }}
  {{- $parent := index . 0 }}
  {{- $field := index . 1 }}
  {{- range $key, $text := index . 2 }}
    {{- $keys := get $parent $field | default dict }}
    {{- if hasKey $keys $key }}
      {{- fail (printf "%s has %s, which the chart sets itself; take it out" (index $ 3) $key) }}
    {{- end }}
    {{- $_ := set $parent $field (set $keys $key $text) }}
  {{- end }}
{{- end }}

{{/* PARENT FIELD LIST: adds the items of a list to the list in that field. */}}
{{- define "chandler.addItems" }}
  {{- $parent := index . 0 }}
  {{- $field := index . 1 }}
  {{- range index . 2 }}
    {{- $_ := set $parent $field (append (get $parent $field | default list) .) }}
  {{- end }}
{{- end }}

{{/* PARENT FIELD LIST VALUE: the same, for items whose names must differ. */}}
{{- define "chandler.addNamed" }}
  {{- range $item := index . 2 }}
    {{- range get (index $ 0) (index $ 1) | default list }}
      {{- if eq .name $item.name }}
        {{- fail (printf "%s has %s, which the pod has already; take it out" (index $ 3) .name) }}
      {{- end }}
    {{- end }}
    {{- include "chandler.addItems" (list (index $ 0) (index $ 1) (list $item)) }}
  {{- end }}
{{- end }}

{{/* POD NAME SOURCE: mounts a volume at /var/run/chandler/NAME. */}}
{{- define "chandler.mount" }}
  {{- $pod := index . 0 }}
  {{- $name := index . 1 }}
  {{- $mount := dict "name" $name "mountPath" (print "/var/run/chandler/" $name) "readOnly" true }}
  {{- include "chandler.addItems" (list $pod "volumes" (list (set (index . 2) "name" $name))) }}
  {{- include "chandler.addItems" (list (first $pod.containers) "volumeMounts" (list $mount)) }}
{{- end }}
