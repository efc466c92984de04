//! Tests that need the translator's insides.

mod file_tests;
mod hidden_negations;
mod interpreter;
mod passes_keep_meaning;
mod rounding_mode;
