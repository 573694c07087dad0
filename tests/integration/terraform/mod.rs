//! The `Terraform` kind, with the real tofu and providers.

mod approval;
mod aws;
mod confinement;
mod drift;
mod example;
mod faults;
mod gate;
mod inputs;
mod operating;
mod plans;
mod secrets;
mod state;
mod teardown;

use crate::support::{manifests::*, modules::*, *};
