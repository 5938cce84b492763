{{- /* Fails the render if siteFile has a key, a choice or a structure that its JSON Schema lacks.
Ranges and references are left to `crowdgauge validate`. No error quotes a value. */}}
{{- define "crowdgauge.validateSiteFile" }}
{{- /* Like the loader, ignore a byte order mark and indentation with no-break spaces. */}}
{{- $site := .Values.siteFile | trimPrefix "\ufeff" | replace "\u00a0" " " | fromYaml }}
{{- if hasKey $site "Error" }}
{{- fail (printf "siteFile: not valid YAML %s; check it with `crowdgauge validate`" (regexFind "line [0-9]+" $site.Error)) }}
{{- end }}
{{- $schema := .Files.Get "files/site.schema.json" | fromJson }}
{{- include "crowdgauge.validateSiteValue" (list $site $schema (get $schema "$defs") "siteFile") }}
{{- end }}

{{- /* Takes a list of the value, its schema, the schema's definitions and the value's path. */}}
{{- define "crowdgauge.validateSiteValue" }}
{{- $value := index . 0 }}{{ $schema := index . 1 }}{{ $definitions := index . 2 }}{{ $path := index . 3 }}
{{- if $schema.anyOf }}{{ $schema = first $schema.anyOf }}{{ end }}
{{- with get $schema "$ref" }}{{ $schema = get $definitions (base .) }}{{ end }}
{{- $type := toString $schema.type }}
{{- if kindIs "invalid" $value }}
{{- else if and (eq $type "object") (kindIs "map" $value) }}
  {{- if $schema.properties }}
    {{- range $key, $child := $value }}
      {{- if not (hasKey $schema.properties $key) }}
        {{- /* An unknown key may be part of an address, with its password, that YAML split. */}}
        {{- $name := regexFind `^[\w -]{1,64}$` $key | default "(key)" }}
        {{- fail (printf "%s.%s: unknown key; use one of %s" $path $name (keys $schema.properties | sortAlpha | join ", ")) }}
      {{- end }}
      {{- include "crowdgauge.validateSiteValue" (list $child (get $schema.properties $key) $definitions (printf "%s.%s" $path $key)) }}
    {{- end }}
    {{- range $schema.required }}
      {{- if not (hasKey $value .) }}{{ fail (printf "%s.%s: this key is required; add it" $path .) }}{{ end }}
    {{- end }}
  {{- end }}
{{- else if and (eq $type "array") (kindIs "slice" $value) }}
  {{- if $schema.items }}
    {{- range $index, $child := $value }}
      {{- include "crowdgauge.validateSiteValue" (list $child $schema.items $definitions (printf "%s[%d]" $path $index)) }}
    {{- end }}
  {{- end }}
{{- else if has $type (list "object" "array") }}
  {{- fail (printf "%s: expected %s here" $path (eq $type "array" | ternary "a list" "keys with values")) }}
{{- else if and $schema.enum (kindIs "string" $value) (not (contains "${" $value)) }}
  {{- $choice := $value | trim | lower }}
  {{- /* A weekday may be written in full. */}}
  {{- if has "mon" $schema.enum }}{{ $choice = trunc 3 $choice }}{{ end }}
  {{- if not (has $choice (toStrings $schema.enum)) }}
    {{- fail (printf "%s: use one of %s" $path (join ", " $schema.enum)) }}
  {{- end }}
{{- end }}
{{- end }}
