//! A transfer function over f32 keys, as fixed-point linear segments.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};

use super::{MappedHeight, Quantizer, TransferFunction};
use crate::math::{SearchCursor, bisect};
use crate::sample::SampleEncoding;

/// The index has a root for each value of a key's upper half.
const ROOT_BITS: u32 = 16;
const ROOT_COUNT: usize = 1 << ROOT_BITS;
const LOW_HALF_MASK: u32 = (1 << ROOT_BITS) - 1;
/// A root is `first cell << CELL_SHIFT | shift`.
const CELL_SHIFT: u32 = 5;
const MANTISSA_MASK: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;
const FRACTION_BITS: u32 = 32;
/// Below this many segments the index can have 64 cells for each and still fit the cache.
const MAX_SPARSE_SEGMENTS: usize = 4096;

/// A run of keys over which output keys are linear. remap.wgsl has the same layout.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Segment {
    pub first: u32,
    pub last: u32,
    /// The output is `intercept + key × slope`, in 32.32 fixed point, modulo 2⁶⁴.
    pub intercept: u64,
    pub slope: u64,
}

impl Segment {
    fn constant(first: u32, last: u32, output: u32) -> Self {
        Self {
            first,
            last,
            intercept: u64::from(output) << FRACTION_BITS,
            slope: 0,
        }
    }

    #[inline(always)]
    pub fn evaluate(&self, key: u32) -> u32 {
        (self
            .intercept
            .wrapping_add(u64::from(key).wrapping_mul(self.slope))
            >> FRACTION_BITS) as u32
    }

    /// The first key whose output is `output` or more; one past the last if there is none.
    fn first_key_reaching(&self, output: u32) -> u32 {
        if self.evaluate(self.first) >= output {
            self.first
        } else if self.evaluate(self.last) < output {
            self.last + 1
        } else {
            bisect(self.first, self.last, |key| self.evaluate(key) >= output).unwrap_or(self.last)
        }
    }

    /// Replaces the parts outside `lowest..=highest` with constants, so that lookups need no clamp.
    fn clamp(self, lowest: u32, highest: u32) -> impl Iterator<Item = Self> {
        let start = self.first_key_reaching(lowest);
        let end = self.first_key_reaching(highest + 1);
        let parts = [
            Self::constant(self.first, start - 1, lowest),
            Self {
                first: start,
                last: end - 1,
                ..self
            },
            Self::constant(end, self.last, highest),
        ];
        parts.into_iter().filter(|part| part.first <= part.last)
    }
}

/// Segments that cover every f32 key, in ascending order.
#[derive(Debug)]
pub(crate) struct SegmentTable {
    pub segments: Vec<Segment>,
    index: OnceLock<Vec<u32>>,
}

impl SegmentTable {
    pub fn new(function: &TransferFunction, input: SampleEncoding, quantizer: &Quantizer) -> Self {
        let nodata_key = quantizer.nodata_key.unwrap_or(0) as u32;
        let (first, last) = input.sample.height_keys();
        let breakpoints = function
            .list_breakpoints()
            .map(|height| input.first_key_from(height));
        let mut starts = Vec::from_iter(breakpoints.chain([first, last + 1]).map(|key| key as u32));
        starts.sort();
        starts.dedup();

        let mut cursor = SearchCursor::default();
        let mut evaluate =
            |key: u32| function.evaluate(input.key_to_height(key.into()), &mut cursor);
        let mut segments = Vec::with_capacity(2 * starts.len());
        segments.push(Segment::constant(0, first as u32 - 1, nodata_key));
        for &[start, end] in starts.array_windows() {
            append_segments(start, end - 1, &mut evaluate, quantizer, &mut segments);
        }
        segments.push(Segment::constant(last as u32 + 1, u32::MAX, nodata_key));
        Self {
            segments,
            index: OnceLock::new(),
        }
    }

    pub fn look_up(&self, key: u32) -> u32 {
        search(&self.segments, key).evaluate(key)
    }

    /// The roots, and then the cells, each of which holds the segment of its first key.
    /// The lower half of a key, shifted right, selects among its root's cells.
    pub fn get_index(&self) -> &[u32] {
        self.index.get_or_init(|| build_index(&self.segments))
    }
}

fn build_index(segments: &[Segment]) -> Vec<u32> {
    // With more cells than segments, few lookups need a search.
    let extra_bits = if segments.len() < MAX_SPARSE_SEGMENTS {
        6
    } else {
        2
    };
    let advance = |from: usize, key: u32| {
        from + segments[from..]
            .iter()
            .take_while(|segment| segment.last < key)
            .count()
    };
    let mut index = vec![0; ROOT_COUNT];
    let mut segment = 0;
    for root in 0..ROOT_COUNT {
        let first_key = (root as u32) << ROOT_BITS;
        segment = advance(segment, first_key);
        let boundary_count = advance(segment, first_key | LOW_HALF_MASK) - segment;
        let cell_bits = boundary_count
            .checked_ilog2()
            .map_or(0, |bits| (bits + extra_bits).min(ROOT_BITS));
        let shift = ROOT_BITS - cell_bits;
        index[root] = (index.len() as u32) << CELL_SHIFT | shift;
        for cell in 0..1 << cell_bits {
            segment = advance(segment, first_key | cell << shift);
            index.push(segment as u32);
        }
    }
    index.push(segments.len() as u32 - 1);
    index
}

/// Segments with their index, for bulk lookups.
#[derive(Clone, Copy)]
pub(crate) struct SegmentIndex<'a> {
    segments: &'a [Segment],
    index: &'a [u32],
}

impl<'a> SegmentIndex<'a> {
    pub fn new(table: &'a SegmentTable) -> Self {
        Self {
            segments: &table.segments,
            index: table.get_index(),
        }
    }

    #[inline(always)]
    pub fn find_cell(self, key: u32) -> u32 {
        let root = self.index[..ROOT_COUNT][(key >> ROOT_BITS) as usize];
        (root >> CELL_SHIFT) + ((key & LOW_HALF_MASK) >> (root % (1 << CELL_SHIFT)))
    }

    /// The segment of `key`, whose cell is `cell`.
    #[inline(always)]
    pub fn find_segment(self, key: u32, cell: u32) -> &'a Segment {
        let first = self.index[cell as usize] as usize;
        match &self.segments[first] {
            segment if key <= segment.last => segment,
            _ => search(
                &self.segments[first + 1..=self.index[cell as usize + 1] as usize],
                key,
            ),
        }
    }
}

fn search(segments: &[Segment], key: u32) -> &Segment {
    &segments[segments.partition_point(|segment| segment.last < key)]
}

/// Covers the keys of one linear piece of a transfer function. Float keys are linear in height only
/// within a power of two, so a segment ends at each one, in the input and in the output.
fn append_segments(
    mut first: u32,
    last: u32,
    evaluate: &mut impl FnMut(u32) -> MappedHeight,
    quantizer: &Quantizer,
    segments: &mut Vec<Segment>,
) {
    let quantize = |mapped| quantizer.quantize(mapped) as u32;
    let to_fixed_point = |value: f64| (value * (1u64 << FRACTION_BITS) as f64) as u64;
    while first <= last {
        let mut end = last.min(first | MANTISSA_MASK);
        let first_output = evaluate(first);
        let mut end_output = evaluate(end);
        let lowest = quantize(first_output);
        if quantize(end_output) == lowest {
            if end < last {
                end = bisect(end, last, |key| quantize(evaluate(key)) > lowest)
                    .map_or(last, |key| key - 1);
            }
            segments.push(Segment::constant(first, end, lowest));
        } else {
            let region = quantizer.find_linear_region(first_output);
            if quantizer.find_linear_region(end_output) != region {
                let is_outside = |key| quantizer.find_linear_region(evaluate(key)) != region;
                end = bisect(first, end, is_outside).map_or(end, |key| key - 1);
                end_output = evaluate(end);
            }
            let low = quantizer.height_to_position(first_output.height);
            let high = quantizer.height_to_position(end_output.height);
            let slope = to_fixed_point((high - low) / f64::from((end - first).max(1)));
            let intercept =
                to_fixed_point(low + 0.5).wrapping_sub(u64::from(first).wrapping_mul(slope));
            let segment = Segment {
                first,
                last: end,
                intercept,
                slope,
            };
            segments.extend(segment.clamp(lowest, quantize(end_output).max(lowest)));
        }
        first = end + 1;
    }
}
