//! The `Terraform` kind, with the real tofu and providers.

mod confinement;
mod drift;
mod example;
mod faults;
mod gate;
mod inputs;
mod secrets;
mod state;
mod teardown;

use crate::support::{manifests::*, modules::*, *};
