# What `chandler manifests event-types` prints.
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-effect-planned
  namespace: chandler
spec:
  description: Without write access, a claim on a target began or changed.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"drift\":{\"description\":\"What a repair was for.\",\"items\":{\"properties\":{\"manager\":{\"description\":\"The field manager that had set it. Null for a field that was removed.\",\"type\":[\"string\",\"null\"]},\"path\":{\"type\":\"string\"}},\"required\":[\"path\",\"manager\"],\"type\":\"object\"},\"type\":\"array\"},\"effect\":{\"description\":\"What was done or tried.\",\"enum\":[\"create\",\"update\",\"repair\",\"adopt\",\"delete\",\"keep\",\"disown\",\"patch\",\"unpatch\",\"rotate\"],\"type\":\"string\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"object\":{\"description\":\"The claim. A Secret's values are redacted.\",\"type\":\"object\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section that claims the target.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What asks for it.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What is written.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"target\",\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.effect.*\",\"type\":\"object\"}"
  type: dev.chandler.effect.planned
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-effect-withdrawn
  namespace: chandler
spec:
  description: Without write access, the last claim on a target ended.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"drift\":{\"description\":\"What a repair was for.\",\"items\":{\"properties\":{\"manager\":{\"description\":\"The field manager that had set it. Null for a field that was removed.\",\"type\":[\"string\",\"null\"]},\"path\":{\"type\":\"string\"}},\"required\":[\"path\",\"manager\"],\"type\":\"object\"},\"type\":\"array\"},\"effect\":{\"description\":\"What was done or tried.\",\"enum\":[\"create\",\"update\",\"repair\",\"adopt\",\"delete\",\"keep\",\"disown\",\"patch\",\"unpatch\",\"rotate\"],\"type\":\"string\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"object\":{\"description\":\"The claim. A Secret's values are redacted.\",\"type\":\"object\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section that claims the target.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What asks for it.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What is written.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"target\",\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.effect.*\",\"type\":\"object\"}"
  type: dev.chandler.effect.withdrawn
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-effect-applied
  namespace: chandler
spec:
  description: A target was written.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"drift\":{\"description\":\"What a repair was for.\",\"items\":{\"properties\":{\"manager\":{\"description\":\"The field manager that had set it. Null for a field that was removed.\",\"type\":[\"string\",\"null\"]},\"path\":{\"type\":\"string\"}},\"required\":[\"path\",\"manager\"],\"type\":\"object\"},\"type\":\"array\"},\"effect\":{\"description\":\"What was done or tried.\",\"enum\":[\"create\",\"update\",\"repair\",\"adopt\",\"delete\",\"keep\",\"disown\",\"patch\",\"unpatch\",\"rotate\"],\"type\":\"string\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"object\":{\"description\":\"The claim. A Secret's values are redacted.\",\"type\":\"object\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section that claims the target.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What asks for it.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What is written.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"target\",\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.effect.*\",\"type\":\"object\"}"
  type: dev.chandler.effect.applied
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-effect-released
  namespace: chandler
spec:
  description: A target was deleted, lost its marks, or went away.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"drift\":{\"description\":\"What a repair was for.\",\"items\":{\"properties\":{\"manager\":{\"description\":\"The field manager that had set it. Null for a field that was removed.\",\"type\":[\"string\",\"null\"]},\"path\":{\"type\":\"string\"}},\"required\":[\"path\",\"manager\"],\"type\":\"object\"},\"type\":\"array\"},\"effect\":{\"description\":\"What was done or tried.\",\"enum\":[\"create\",\"update\",\"repair\",\"adopt\",\"delete\",\"keep\",\"disown\",\"patch\",\"unpatch\",\"rotate\"],\"type\":\"string\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"object\":{\"description\":\"The claim. A Secret's values are redacted.\",\"type\":\"object\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section that claims the target.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What asks for it.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What is written.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"target\",\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.effect.*\",\"type\":\"object\"}"
  type: dev.chandler.effect.released
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-effect-failed
  namespace: chandler
spec:
  description: A write failed.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"drift\":{\"description\":\"What a repair was for.\",\"items\":{\"properties\":{\"manager\":{\"description\":\"The field manager that had set it. Null for a field that was removed.\",\"type\":[\"string\",\"null\"]},\"path\":{\"type\":\"string\"}},\"required\":[\"path\",\"manager\"],\"type\":\"object\"},\"type\":\"array\"},\"effect\":{\"description\":\"What was done or tried.\",\"enum\":[\"create\",\"update\",\"repair\",\"adopt\",\"delete\",\"keep\",\"disown\",\"patch\",\"unpatch\",\"rotate\"],\"type\":\"string\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"object\":{\"description\":\"The claim. A Secret's values are redacted.\",\"type\":\"object\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section that claims the target.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What asks for it.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What is written.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"target\",\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.effect.*\",\"type\":\"object\"}"
  type: dev.chandler.effect.failed
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-catalog-updated
  namespace: chandler
spec:
  description: An entity of the catalog came or changed.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"entity\":{\"description\":\"The entity, as the feed has it or last had it.\",\"required\":[\"apiVersion\",\"kind\",\"metadata\",\"spec\"],\"type\":\"object\"},\"ref\":{\"description\":\"The entity's reference in Backstage.\",\"type\":\"string\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"ref\"],\"title\":\"dev.chandler.catalog.*\",\"type\":\"object\"}"
  type: dev.chandler.catalog.updated
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-catalog-removed
  namespace: chandler
spec:
  description: An entity left the catalog.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"entity\":{\"description\":\"The entity, as the feed has it or last had it.\",\"required\":[\"apiVersion\",\"kind\",\"metadata\",\"spec\"],\"type\":\"object\"},\"ref\":{\"description\":\"The entity's reference in Backstage.\",\"type\":\"string\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"ref\"],\"title\":\"dev.chandler.catalog.*\",\"type\":\"object\"}"
  type: dev.chandler.catalog.removed
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-verdict-raised
  namespace: chandler
spec:
  description: A verdict that needs attention began or changed.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"part\":{\"description\":\"The target is this condition or record on the object, as in \\\"condition Provisioned\\\".\",\"type\":\"string\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section. Empty for a kind that cannot be listed.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What has the verdict, or asks for the target that has it. A kind that cannot be listed has no name.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"Left out if the verdict is the subject's own.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.verdict.*\",\"type\":\"object\"}"
  type: dev.chandler.verdict.raised
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-verdict-cleared
  namespace: chandler
spec:
  description: A verdict that needed attention ended.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$defs\":{\"reference\":{\"properties\":{\"apiVersion\":{\"type\":\"string\"},\"kind\":{\"type\":\"string\"},\"name\":{\"type\":\"string\"},\"namespace\":{\"description\":\"Empty for a cluster-scoped object.\",\"type\":\"string\"}},\"required\":[\"apiVersion\",\"kind\",\"namespace\",\"name\"],\"type\":\"object\"}},\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"actor\":{\"description\":\"Who made the change that caused this result, if its event was an audit event.\",\"properties\":{\"impersonatedUser\":{\"type\":\"string\"},\"time\":{\"type\":\"string\"},\"username\":{\"type\":\"string\"},\"verb\":{\"type\":\"string\"}},\"required\":[\"username\",\"verb\",\"time\"],\"type\":\"object\"},\"message\":{\"description\":\"The verdict's sentence.\",\"type\":\"string\"},\"part\":{\"description\":\"The target is this condition or record on the object, as in \\\"condition Provisioned\\\".\",\"type\":\"string\"},\"patch\":{\"const\":true,\"description\":\"The target is a rule's patch of this object.\"},\"planner\":{\"description\":\"The rule or section. Empty for a kind that cannot be listed.\",\"type\":\"string\"},\"reason\":{\"description\":\"The verdict's code.\",\"type\":\"string\"},\"subject\":{\"$ref\":\"#/$defs/reference\",\"description\":\"What has the verdict, or asks for the target that has it. A kind that cannot be listed has no name.\"},\"target\":{\"$ref\":\"#/$defs/reference\",\"description\":\"Left out if the verdict is the subject's own.\"},\"truncated\":{\"const\":true,\"description\":\"The result was too large, so some fields are left out.\"}},\"required\":[\"subject\",\"planner\",\"reason\"],\"title\":\"dev.chandler.verdict.*\",\"type\":\"object\"}"
  type: dev.chandler.verdict.cleared
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: chandler-announcement-complete
  namespace: chandler
spec:
  description: All that exists has been announced. What was not repeated has gone.
  reference:
    apiVersion: eventing.knative.dev/v1
    kind: Broker
    name: chandler-results
  schemaData: "{\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"properties\":{\"entities\":{\"description\":\"How many entities the catalog had when the announcement ended.\",\"minimum\":0,\"type\":\"integer\"},\"problems\":{\"description\":\"How many verdicts were raised and not cleared when the announcement ended.\",\"minimum\":0,\"type\":\"integer\"},\"targets\":{\"description\":\"How many targets had a result that was no removal when the announcement ended.\",\"minimum\":0,\"type\":\"integer\"}},\"required\":[\"targets\",\"problems\",\"entities\"],\"title\":\"dev.chandler.announcement.complete\",\"type\":\"object\"}"
  type: dev.chandler.announcement.complete
