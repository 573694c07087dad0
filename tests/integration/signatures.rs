//! `GitRepository.spec.verify`.
