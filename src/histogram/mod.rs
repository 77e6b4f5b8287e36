//! 64-bit counts, bin trees and exact order statistics.

mod bin_tree;
mod order_statistics;
mod outliers;
mod refinement;
mod request;
mod shard;
mod statistics;

pub(crate) use bin_tree::{BinTree, CHILD_SHIFT, Leaf, add_counts};
pub(crate) use order_statistics::{KeyBin, Level, Levels, OrderStatistics, RobustRange};
pub use outliers::Spikes;
pub(crate) use refinement::AdaptiveHistogram;
pub use request::{CountRequest, Counts};
pub(crate) use request::{count_roots, split_key};
pub use shard::Histogram;
pub(crate) use statistics::{HeightEncoding, InputContext, InputStatistics, OutlierPolicy};
