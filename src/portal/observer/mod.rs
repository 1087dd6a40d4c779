//! Copies what the cluster says about each object into its resource. One replica at a time does this.

mod action_result;
mod assess;
mod record;
mod unmanaged;
