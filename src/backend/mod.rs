//! Counting keys and looking them up, on the CPU or a GPU. Both give the same bytes.

pub(crate) mod cpu;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cpu::CpuBackend;

use crate::exec::{Executor, Scratch};
use crate::histogram::CountRequest;
use crate::mapping::LookupTable;
use crate::raster::{Mosaic, Selection, Strip};
use crate::string_enum::string_enum;
use crate::{Error, GpuError, Result, Sample};

string_enum! {
    /// Where a job's counting and remapping run.
    #[derive(Default)]
    Backend, "a back end" {
        /// A hardware GPU for jobs of [`Backend::AUTO_GPU_TEXELS`] or more, else the CPU, which
        /// also takes over if the device fails.
        #[default]
        Auto = "auto",
        /// Any wgpu adapter, a software one too. The job fails without one.
        Gpu = "gpu",
        /// The CPU.
        Cpu = "cpu",
    }
}

impl Backend {
    /// The size from which `Auto` looks for a GPU. Below it, the CPU's whole share of the work
    /// takes about as long as a driver takes to start.
    pub const AUTO_GPU_TEXELS: u64 = 1 << 31;

    pub(crate) fn may_use_gpu(self, texel_count: u64) -> bool {
        self == Self::Gpu || self == Self::Auto && texel_count >= Self::AUTO_GPU_TEXELS
    }
}

/// The two passes that a back end runs over one session's map.
pub(crate) trait ComputeBackend: Send + Sync {
    /// `None` for the CPU.
    fn adapter_name(&self) -> Option<String>;

    /// Discards any copy of the map, whose texels have changed.
    fn invalidate(&self) {}

    fn count(
        &self,
        texels: Selection,
        request: &CountRequest,
        executor: Executor,
    ) -> Result<Vec<u64>>;

    fn prepare_remap<'a>(
        &'a self,
        map: &'a Mosaic,
        table: &'a LookupTable,
    ) -> Result<Box<dyn Remapper + 'a>>;
}

/// A lookup table that is ready on a back end.
pub(crate) trait Remapper: Sync {
    /// Fills `output` from `input`, which holds the texels of `strip`.
    fn remap(
        &self,
        strip: &Strip,
        input: &[u8],
        output: &mut [u8],
        scratch: &mut Scratch,
    ) -> Result<()>;
}

/// Runs each pass on the GPU if there is one, and repeats it on the CPU if that fails under `auto`.
#[derive(Default)]
pub(crate) struct BackendDispatcher {
    gpu: Option<Box<dyn ComputeBackend>>,
    may_fall_back: bool,
    has_fallen_back: AtomicBool,
}

#[cfg(not(feature = "gpu"))]
fn open_gpu(_: Backend, _: Option<&str>) -> Result<Box<dyn ComputeBackend>> {
    Err(GpuError::Disabled.into())
}

#[cfg(feature = "gpu")]
fn open_gpu(backend: Backend, adapter: Option<&str>) -> Result<Box<dyn ComputeBackend>> {
    Ok(Box::new(gpu::GpuBackend::new(gpu::Gpu::open_matching(
        adapter,
        backend == Backend::Auto,
    )?)))
}

impl BackendDispatcher {
    /// Opens the GPU that `backend` allows.
    pub fn start(backend: Backend, adapter: Option<&str>) -> Result<Self> {
        let gpu = match backend {
            Backend::Gpu => Some(open_gpu(backend, adapter)?),
            Backend::Auto => open_gpu(backend, adapter).ok(),
            Backend::Cpu => None,
        };
        Ok(Self {
            gpu,
            may_fall_back: backend == Backend::Auto,
            ..Self::default()
        })
    }

    fn get_gpu(&self) -> Option<&dyn ComputeBackend> {
        self.gpu
            .as_deref()
            .filter(|_| !self.has_fallen_back.load(Relaxed))
    }

    /// Runs `pass` on the GPU. `None` means that the CPU must run it.
    fn try_on_gpu<'a, T>(
        &'a self,
        samples: &[Sample],
        pass: impl FnOnce(&'a dyn ComputeBackend) -> Result<T>,
    ) -> Result<Option<T>> {
        // WGSL has no 64-bit types.
        if samples.contains(&Sample::F64) {
            self.has_fallen_back.store(true, Relaxed);
        }
        match self.get_gpu().map(pass).transpose() {
            Err(Error::Gpu(_)) if self.may_fall_back => {
                self.has_fallen_back.store(true, Relaxed);
                Ok(None)
            }
            result => result,
        }
    }
}

/// Fails unless the counts of a GPU pass add up to `expected`.
pub(crate) fn check_total(counts: &[u64], expected: u64) -> Result<()> {
    let actual = counts.iter().sum();
    if actual == expected {
        Ok(())
    } else {
        Err(GpuError::Miscount { actual, expected }.into())
    }
}

impl ComputeBackend for BackendDispatcher {
    fn adapter_name(&self) -> Option<String> {
        self.get_gpu()?.adapter_name()
    }

    fn invalidate(&self) {
        if let Some(gpu) = &self.gpu {
            gpu.invalidate();
        }
    }

    fn count(
        &self,
        texels: Selection,
        request: &CountRequest,
        executor: Executor,
    ) -> Result<Vec<u64>> {
        let counts = self.try_on_gpu(&[request.sample], |gpu| {
            let counts = gpu.count(texels, request, executor)?;
            if let Some(expected) = request.expected_total {
                check_total(&counts, expected)?;
            }
            Ok(counts)
        })?;
        counts.map_or_else(|| CpuBackend.count(texels, request, executor), Ok)
    }

    fn prepare_remap<'a>(
        &'a self,
        map: &'a Mosaic,
        table: &'a LookupTable,
    ) -> Result<Box<dyn Remapper + 'a>> {
        let cpu = CpuBackend.prepare_remap(map, table)?;
        match self.try_on_gpu(&[table.input, table.output], |gpu| {
            gpu.prepare_remap(map, table)
        })? {
            Some(gpu) => Ok(Box::new(FallbackRemapper {
                dispatcher: self,
                gpu,
                cpu,
            })),
            None => Ok(cpu),
        }
    }
}

struct FallbackRemapper<'a> {
    dispatcher: &'a BackendDispatcher,
    gpu: Box<dyn Remapper + 'a>,
    cpu: Box<dyn Remapper + 'a>,
}

impl Remapper for FallbackRemapper<'_> {
    fn remap(
        &self,
        strip: &Strip,
        input: &[u8],
        output: &mut [u8],
        scratch: &mut Scratch,
    ) -> Result<()> {
        match self
            .dispatcher
            .try_on_gpu(&[], |_| self.gpu.remap(strip, input, output, scratch))?
        {
            Some(()) => Ok(()),
            None => self.cpu.remap(strip, input, output, scratch),
        }
    }
}

#[cfg(test)]
mod tests;
