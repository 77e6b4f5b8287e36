//! OpenEXR.

mod channels;
mod read;
mod write;

use super::descriptor::{Format, FormatDescriptor, WriterDescriptor};
use crate::Sample;

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor {
    writers: &[WriterDescriptor::new(
        Format::Exr,
        &[Sample::F32],
        |info, _| Box::new(write::ExrEncoder { size: info.size }),
    )],
    ..FormatDescriptor::new(&["exr"], read::open)
};
