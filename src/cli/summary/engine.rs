//! The import settings that `--engine` prints.

use hypso::{Engine, ImportSettings, Report, Span};

use super::text::format_value;

const CENTIMETRES_PER_METRE: f64 = 100.0;

fn list_unreal_settings(settings: &ImportSettings) -> Vec<String> {
    let format_centimetres = |metres: f64| format_value(metres * CENTIMETRES_PER_METRE);
    let mut parts = Vec::new();
    if let Some(quads) = settings.component_quads {
        let sections = if quads % 2 == 0 { 2 } else { 1 };
        let section_quads = quads / sections;
        parts.push(format!(
            "Section Size {section_quads}x{section_quads} quads"
        ));
        parts.push(format!("Sections Per Component {sections}x{sections}"));
    }
    if let Some([x, y]) = settings.texel_size.map(|size| size.map(format_centimetres)) {
        parts.push(format!("Scale X {x}, Y {y}"));
    }
    parts.extend(
        settings
            .z_scale
            .map(|scale| format!("Scale Z {}", format_value(scale))),
    );
    parts.extend(
        settings
            .z_location
            .map(|z| format!("Location Z {}", format_value(z))),
    );
    parts.extend(
        settings
            .sea_level
            .map(|level| format!("sea level at Z {}", format_centimetres(level))),
    );
    parts
}

fn list_unity_settings(settings: &ImportSettings, report: &Report) -> Vec<String> {
    let mut parts = vec![
        "Depth 16 bit".into(),
        format!("Resolution {}", report.width),
        "Flip Vertically on".into(),
    ];
    if let Some(texel_size) = settings.texel_size {
        let [x, z] = texel_size.map(|metres| format_value(metres * (report.width - 1) as f64));
        parts.push(format!("Terrain Size X {x}, Z {z}"));
    }
    parts.push(format!(
        "Terrain Size Y {}",
        format_value(settings.height_span)
    ));
    parts.push(format!("Position Y {}", format_value(settings.base_height)));
    parts
}

pub fn format_import_settings(settings: &ImportSettings, report: &Report) -> Vec<String> {
    let (name, mut parts) = match settings.name {
        Engine::Unreal => ("Unreal", list_unreal_settings(settings)),
        Engine::Unity => ("Unity", list_unity_settings(settings, report)),
        Engine::Godot => {
            let mut parts = vec!["Compress Mode Lossless".into(), "heights as stored".into()];
            let spacing = settings.texel_size.map(|size| size.map(format_value));
            parts.extend(spacing.map(|[x, z]| format!("texel spacing X {x}, Z {z}")));
            ("Godot", parts)
        }
    };
    if settings.name != Engine::Unreal {
        parts.extend(
            settings
                .sea_level
                .map(|level| format!("sea level at Y {}", format_value(level))),
        );
    }
    let mut lines = vec![format!("Import settings for {name}:")];
    lines.extend(parts.iter().map(|part| format!("  {part}")));
    if report.range == Span::UNIT {
        lines.push(
            "These make the map 1 m tall; give its heights with --range, such as 0:800.".into(),
        );
    }
    lines
}
