//! Drives the built binary against a real control plane, real Git servers and kubectl. Run them with `scripts/test`.
//!
//! The stand-ins are the node simulator, `support::workloads` for metrics-server, and `support::stand_in` for hosted services.
//! Faults are injected through real admission policies.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod api;
mod apply;
mod applying;
mod approval_hook;
mod approval_policy;
mod approval_rules;
mod audit;
mod bad_input;
mod bad_requests;
mod chart;
mod check;
mod cloud;
mod command_line;
mod corpus;
mod cosign;
mod cost;
mod decisions;
mod defaults;
mod dependencies;
mod docs;
mod drift;
mod environments;
mod external_artifact;
mod failover;
mod faults;
mod files;
mod fleets;
mod flux;
mod formats;
mod freeze;
mod gate;
mod github_app;
mod health;
mod helm;
mod insight;
mod install;
mod kubeconfig;
mod kustomize;
mod local;
mod metrics;
mod nested;
mod notifier;
mod oci;
mod other_clusters;
mod ownership;
mod pages;
mod policy_check;
mod preview;
mod prune;
mod pull_requests;
mod push_hooks;
mod random_walk;
mod registries;
mod requeue;
mod restore;
mod review;
mod rollback;
mod shards;
mod signatures;
mod sops;
mod source;
mod substitution;
mod support;
mod teardown;
mod tenants;
mod terraform;
mod windows;
mod workload;
