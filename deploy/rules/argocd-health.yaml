# A patch for Argo CD's ConfigMap argocd-cm: see docs/rule-objects.md.
data:
  resource.customizations.health.chandler.dev_Rule: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "No worker with write access has seen this generation yet."}
    elseif ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    elseif (conditions.Stalled or {}).status == "True" then
      return {status = "Degraded", message = ready.message}
    elseif ready.reason == "Paused" or ready.reason == "AwaitingApproval" then
      return {status = "Suspended", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
