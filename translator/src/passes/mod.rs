//! Transformations of one function. None uses another: `pipeline` puts them in order.

pub mod bind_images;
pub mod clean_branches;
pub mod coalesce;
pub mod dce;
pub mod fold_bounded;
pub mod fold_values;
pub mod guard_loads;
pub mod hide_patterns;
pub mod hint_unrolling;
pub mod hoist_invariants;
pub mod hoist_loads;
pub mod inline;
pub mod isolate_floats;
pub mod lower_copies;
pub mod lower_inputs;
pub mod lower_memory;
pub mod make_reducible;
pub mod mark_read_only;
pub mod narrow;
pub mod overlap_loads;
pub mod promote_slots;
pub mod resolve_generic;
pub mod split_offsets;
pub mod split_switches;
pub mod structurize;
pub mod widen;
