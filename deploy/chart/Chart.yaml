apiVersion: v2
name: chandler
description: Gives Kubernetes namespaces what they should contain, working from watch and audit events
version: 0.1.0
appVersion: 0.1.0
