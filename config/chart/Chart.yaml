apiVersion: v2
name: moorline
description: A GitOps daemon that plans every change and passes it through a gate before it writes
type: application
# scripts/generate takes both from Cargo.toml.
version: 0.4.1
appVersion: 0.4.1
