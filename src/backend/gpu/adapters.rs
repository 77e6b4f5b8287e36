//! Finding an adapter and opening a device on it.

use std::sync::Mutex;

use serde::Serialize;
use wgpu::DeviceType;

use super::{Gpu, to_device_error};
use crate::error::catch_panic;
use crate::exec::lock;
use crate::{GpuError, Result};

/// A GPU, or a software implementation of one, that wgpu can drive.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The device's name.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `other` or `software`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// `Vulkan`, `Metal` or `Dx12`.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
}

/// The best first.
const KINDS: [(DeviceType, &str); 5] = [
    (DeviceType::DiscreteGpu, "discrete"),
    (DeviceType::IntegratedGpu, "integrated"),
    (DeviceType::VirtualGpu, "virtual"),
    (DeviceType::Other, "other"),
    (DeviceType::Cpu, "software"),
];

fn get_preference(kind: DeviceType) -> usize {
    KINDS
        .iter()
        .position(|(known, _)| *known == kind)
        .unwrap_or(KINDS.len() - 1)
}

impl Adapter {
    /// The adapters on this machine, the best first.
    pub fn all() -> Vec<Self> {
        enumerate_adapters()
            .iter()
            .map(|adapter| Self::from_info(adapter.get_info()))
            .collect()
    }

    /// The name and the API, which [`Gpu::open`] matches.
    pub fn label(&self) -> String {
        format!("{} ({})", self.name, self.api)
    }

    /// Whether it is a real GPU. `auto` takes no other kind.
    pub fn is_hardware(&self) -> bool {
        self.kind != KINDS[KINDS.len() - 1].1
    }

    pub(super) fn from_info(info: wgpu::AdapterInfo) -> Self {
        let driver = format!("{} {}", info.driver, info.driver_info)
            .trim()
            .to_owned();
        Self {
            name: info.name,
            kind: KINDS[get_preference(info.device_type)].1,
            api: format!("{:?}", info.backend),
            driver,
        }
    }
}

fn enumerate_adapters() -> Vec<wgpu::Adapter> {
    // NVIDIA's Linux driver can crash when two instances are made at once.
    static INSTANCE_LOCK: Mutex<()> = Mutex::new(());
    let _guard = lock(&INSTANCE_LOCK);
    let backends = wgpu::Backends::PRIMARY;
    let descriptor = wgpu::InstanceDescriptor {
        backends,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    // A driver that cannot start offers no adapters.
    let mut adapters = catch_panic(|| {
        pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends))
    })
    .unwrap_or_default();
    adapters.sort_by_key(|adapter| get_preference(adapter.get_info().device_type));
    adapters
}

impl Gpu {
    /// Opens a device on the best adapter, software ones included, whose [label](Adapter::label)
    /// has every word of `name` in any letter case: `4090 dx12`.
    ///
    /// # Errors
    /// If there is no such adapter, or its device cannot be opened.
    pub fn open(name: Option<&str>) -> Result<Self> {
        Self::open_matching(name, false)
    }

    pub(crate) fn open_matching(name: Option<&str>, requires_hardware: bool) -> Result<Self> {
        let adapters = enumerate_adapters();
        let pattern = name.unwrap_or("").to_lowercase();
        let matches = |adapter: &&wgpu::Adapter| {
            let adapter = Adapter::from_info(adapter.get_info());
            (adapter.is_hardware() || !requires_hardware)
                && pattern
                    .split([' ', ','])
                    .all(|word| adapter.label().to_lowercase().contains(word))
        };
        let Some(adapter) = adapters.iter().find(matches) else {
            let names: Vec<_> = adapters
                .iter()
                .map(|adapter| Adapter::from_info(adapter.get_info()).label())
                .collect();
            return Err(if names.is_empty() {
                GpuError::NoAdapter
            } else {
                GpuError::NoMatchingAdapter {
                    pattern,
                    available: names,
                }
            }
            .into());
        };
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::TEXTURE_FORMAT_16BIT_NORM,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let result = catch_panic(|| pollster::block_on(adapter.request_device(&descriptor)))
            .map_err(to_device_error)?;
        let (device, queue) = result.map_err(to_device_error)?;
        Ok(Self::new(&device, &queue))
    }
}
