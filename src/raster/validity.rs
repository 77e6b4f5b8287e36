//! A source whose no-data is marked by the zeros of a second raster: GDAL's mask band.

use std::ops::Range;

use super::convert::reserve_nodata;
use super::{BoxedSource, DecodeRequirements, RasterInfo, RasterSource};
use crate::exec::Scratch;
use crate::sample::{Keyed, Sample, with_value};
use crate::{Problem, Result};

struct ValiditySource<'a> {
    source: BoxedSource<'a>,
    /// It must accept any range of rows.
    validity: BoxedSource<'a>,
}

pub(crate) fn apply_validity_mask<'a>(
    source: BoxedSource<'a>,
    validity: BoxedSource<'a>,
) -> Result<BoxedSource<'a>> {
    let RasterInfo { size, sample, .. } = *validity.info();
    if size != source.info().size || sample != Sample::U8 {
        return Err(validity.info().to_error(Problem::unsuited(format!(
            "the mask band is {size} {sample}; expected {} u8; remove it, or set `nodata=none`",
            source.info().size
        ))));
    }
    Ok(Box::new(ValiditySource {
        source: reserve_nodata(source),
        validity,
    }))
}

impl RasterSource for ValiditySource<'_> {
    fn info(&self) -> &RasterInfo {
        self.source.info()
    }

    fn requirements(&self) -> DecodeRequirements {
        let [values, validity] = [&self.source, &self.validity].map(|source| source.requirements());
        let block_rows = validity
            .block_rows
            .unwrap_or(1)
            .next_multiple_of(values.block_rows.unwrap_or(1));
        DecodeRequirements {
            block_rows: Some(block_rows),
            scratch_per_texel: values.scratch_per_texel + validity.scratch_per_texel + 1,
        }
    }

    fn read_rows(&self, rows: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()> {
        let info = self.info();
        self.source.read_rows(rows.clone(), scratch, out)?;
        let mut flags = vec![0; rows.len() * info.size.width];
        self.validity.read_rows(rows, scratch, &mut flags)?;
        with_value!(info.sample, T => {
            let nodata = T::nearest(info.strip_nodata.unwrap_or(f64::NAN));
            for (texel, flag) in bytemuck::cast_slice_mut::<u8, T>(out).iter_mut().zip(flags) {
                *texel = if flag == 0 { nodata } else { *texel };
            }
        });
        Ok(())
    }
}
