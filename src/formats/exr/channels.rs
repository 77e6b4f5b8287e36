//! Selects the channel of heights, and the alpha channel of the same layer.

use crate::Problem;
use crate::formats::Channel;

/// Indices into the file's list of channels.
#[derive(Debug, PartialEq)]
pub(super) struct SelectedChannels {
    pub heights: usize,
    pub alpha: Option<usize>,
}

/// A layer's name precedes the last dot, as in `ViewLayer.Combined.R`.
fn split_name(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

fn select_in_layer(
    names: &[String],
    layer: &str,
    channel: Option<Channel>,
) -> Option<SelectedChannels> {
    let find = |suffix: &str| {
        names
            .iter()
            .map(|name| split_name(name))
            .position(|name| name.0 == layer && name.1.eq_ignore_ascii_case(suffix))
    };
    let alpha = find("a");
    // Beside X, Y is a component of a vector and not luminance.
    let luminance = find("y").filter(|_| find("x").is_none());
    let mut others = (0..names.len())
        .filter(|index| split_name(&names[*index]).0 == layer && Some(*index) != alpha);
    let is_only_layer = names.iter().all(|name| split_name(name).0 == layer);
    let only_channel = others
        .next()
        .filter(|_| others.next().is_none() && (is_only_layer || layer.is_empty()));
    let heights = match channel {
        Some(Channel::Alpha) => {
            return Some(SelectedChannels {
                heights: alpha?,
                alpha: None,
            });
        }
        Some(channel) if find("r").is_some() || find("g").is_some() => find(&channel.to_string())?,
        _ => luminance.or(find("r")).or(only_channel)?,
    };
    Some(SelectedChannels { heights, alpha })
}

pub(super) fn select_channels(
    names: &[String],
    channel: Option<Channel>,
) -> Result<SelectedChannels, Problem> {
    if names.len() == 1 {
        return Ok(SelectedChannels {
            heights: 0,
            alpha: None,
        });
    }
    if let Some(selected) = select_in_layer(names, "", channel) {
        return Ok(selected);
    }
    let mut layers = Vec::from_iter(names.iter().map(|name| split_name(name).0));
    layers.sort_unstable();
    layers.dedup();
    let mut candidates = layers
        .iter()
        .filter_map(|layer| select_in_layer(names, layer, channel));
    candidates
        .next()
        .filter(|_| candidates.next().is_none())
        .ok_or_else(|| {
            let expected = channel.map_or("Y or R".into(), |channel| {
                channel.to_string().to_uppercase()
            });
            Problem::unsupported(format!(
                "expected one layer with the channel {expected}, found {:.300}; \
             extract one with: oiiotool INPUT --ch Y=NAME -o converted.exr",
                names.join(", ")
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(names: &str, channel: Option<Channel>) -> Option<(usize, Option<usize>)> {
        let names = Vec::from_iter(names.split(' ').map(String::from));
        select_channels(&names, channel)
            .ok()
            .map(|selected| (selected.heights, selected.alpha))
    }

    #[test]
    fn heights_and_alpha_come_from_one_layer() {
        assert_eq!(select("B G N.X N.Y N.Z R matte.A", None), Some((5, None)));
        assert_eq!(
            select("Beauty.A Beauty.R Depth.Z N.X N.Y", None),
            Some((1, Some(0)))
        );
        assert_eq!(select("A Z", None), Some((1, Some(0))));
        assert_eq!(select("G R", Some(Channel::Green)), Some((0, None)));
        assert_eq!(select("G R", Some(Channel::Blue)), None);
        assert_eq!(select("a.R b.R", None), None);
        assert_eq!(select("X Y Z", None), None);
    }
}
