//! The two indices in a tile's path.

use std::path::Path;

use super::Corner;

/// The labels of a column index, and those of a row index.
const AXIS_LABELS: [&[&str]; 2] = [&["x", "c", "col", "column"], &["y", "r", "row"]];

/// A number in a name, and the text between it and the previous one.
#[derive(Debug)]
struct Field {
    prefix: String,
    value: i64,
}

impl Field {
    fn has_label(&self, axis: usize) -> bool {
        let label = self
            .prefix
            .rsplit(|c: char| !c.is_alphabetic())
            .find(|word| !word.is_empty());
        label.is_some_and(|label| AXIS_LABELS[axis].contains(&label))
    }
}

fn parse_fields(path: &Path) -> Option<Vec<Field>> {
    let stem = path.file_stem()?.to_string_lossy().to_lowercase();
    let mut remainder = stem.as_str();
    let mut fields = Vec::new();
    while let Some(start) = remainder.find(|c: char| c.is_ascii_digit()) {
        let length = remainder[start..]
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count();
        let mut field = Field {
            prefix: remainder[..start].into(),
            value: remainder[start..start + length].parse().ok()?,
        };
        // A hyphen is a sign only directly after a label or an underscore.
        if let Some(prefix) = field.prefix.strip_suffix('-')
            && (prefix.ends_with('_')
                || prefix.ends_with(['x', 'y']) && (0..2).any(|axis| field.has_label(axis)))
        {
            field = Field {
                prefix: prefix.into(),
                value: -field.value,
            };
        }
        fields.push(field);
        remainder = &remainder[start + length..];
    }
    Some(fields)
}

/// The indices in a path that ends in `X/Y.ext`.
pub(crate) fn parse_tree_index(path: &Path) -> Option<Corner> {
    let parse = |name: &std::ffi::OsStr| name.to_str()?.parse::<u32>().ok().map(i64::from);
    Some([
        parse(path.parent()?.file_name()?)?,
        parse(path.file_stem()?)?,
    ])
}

fn find_labelled_index(fields: &[Field]) -> Option<Corner> {
    let find = |axis: usize| Some(fields.iter().rfind(|field| field.has_label(axis))?.value);
    Some([find(0)?, find(1)?])
}

/// The two numbers that vary among names of one pattern. If only one does, its neighbour joins it.
fn find_varying_indices(names: &[Vec<Field>]) -> Option<Vec<Corner>> {
    let first = &names[0];
    let has_same_pattern = |fields: &Vec<Field>| {
        fields
            .iter()
            .map(|field| &field.prefix)
            .eq(first.iter().map(|field| &field.prefix))
    };
    if first.len() < 2 || !names.iter().all(has_same_pattern) {
        return None;
    }
    let varies = |position: &usize| {
        names
            .iter()
            .any(|fields| fields[*position].value != first[*position].value)
    };
    let positions = match Vec::from_iter((0..first.len()).filter(varies))[..] {
        [a, b] => [a, b],
        [last] if last + 1 == first.len() => [last - 1, last],
        [only] => [only, only + 1],
        _ => return None,
    };
    Some(
        names
            .iter()
            .map(|fields| positions.map(|position| fields[position].value))
            .collect(),
    )
}

/// Each path's indices, with the one that is presumably x first.
pub(super) fn parse_indices(paths: &[&Path]) -> Option<Vec<Corner>> {
    if let Some(indices) = paths.iter().map(|path| parse_tree_index(path)).collect() {
        return Some(indices);
    }
    let names = paths
        .iter()
        .map(|path| parse_fields(path))
        .collect::<Option<Vec<_>>>()?;
    let labelled: Option<Vec<Corner>> = names
        .iter()
        .map(|fields| find_labelled_index(fields))
        .collect();
    let indices = labelled.or_else(|| find_varying_indices(&names))?;
    indices
        .as_flattened()
        .iter()
        .all(|index| i32::try_from(*index).is_ok())
        .then_some(indices)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(names: [&str; 2]) -> Option<Vec<Corner>> {
        parse_indices(&names.map(Path::new))
    }

    #[test]
    fn common_name_patterns_give_both_indices() {
        for pattern in [
            "t_x{x}_y{y}.png",
            "T_Y{y}_X{x}.PNG",
            "map2_{x}_{y}.r16",
            "x0{x}y0{y}.tif",
            "t_x{x}_y{y}_h16.png",
            "0{x}-0{y}.png",
            "tile-{x}-{y}_4k.png",
            "t_r{y}_c{x}.png",
            "9/{x}/{y}.png",
        ] {
            let names = [("2", "10"), ("3", "11")]
                .map(|(x, y)| pattern.replace("{x}", x).replace("{y}", y));
            assert_eq!(
                parse([&names[0], &names[1]]),
                Some(vec![[2, 10], [3, 11]]),
                "{pattern}"
            );
        }
        assert_eq!(
            parse(["t_x-1_y0.png", "t_x0_y-2.png"]),
            Some(vec![[-1, 0], [0, -2]])
        );
        assert_eq!(
            parse(["t_-1_0.png", "t_0_0.png"]),
            Some(vec![[-1, 0], [0, 0]])
        );
        assert_eq!(parse(["tile_3.png", "tile_4.png"]), None);
    }
}
