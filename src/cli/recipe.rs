//! From arguments and a TOML file to a recipe.

use std::io::Read;
use std::path::Path;

use hypso::{Error, Recipe, Result, Weights};

use super::args::{
    ConvertArgs, ExecutionArgs, InputArgs, InspectArgs, OutputArgs, ReshapeArgs, TerrainArgs,
};

const MAX_RECIPE_BYTES: u64 = 16 << 20;

/// Moves each named field of some arguments into the recipe's field of that name.
macro_rules! move_fields {
    ($recipe:ident <- $args:expr; $($field:ident),*) => { $($recipe.$field = $args.$field;)* };
}

fn create_reading_recipe(reading: InputArgs, execution: ExecutionArgs) -> Recipe {
    let mut recipe = Recipe::default();
    move_fields!(recipe <- reading; nodata, spikes, channel, encoding, tile_overlap);
    move_fields!(recipe <- reading; size, sample, endian);
    move_fields!(recipe <- execution; backend, memory, temp_dir);
    recipe.adapter = execution.device.adapter;
    recipe.threads = execution.device.threads.get_limit();
    recipe
}

fn set_output_fields(recipe: &mut Recipe, terrain: TerrainArgs, writing: OutputArgs) {
    move_fields!(recipe <- terrain; crop, fill_nodata, resize, engine, wrap);
    move_fields!(recipe <- writing; out_sample, out_endian, out_format, compress);
    move_fields!(recipe <- writing; each, in_place, dry_run, preview);
}

impl From<ConvertArgs> for Recipe {
    fn from(args: ConvertArgs) -> Self {
        let mut recipe = create_reading_recipe(args.reading, args.execution);
        set_output_fields(&mut recipe, args.terrain, args.writing);
        move_fields!(recipe <- args; input, output, ties, range);
        move_fields!(recipe <- args.display; json, quiet);
        recipe.target = Some("unchanged".into());
        recipe.weights = Some(Weights::Texel);
        recipe
    }
}

impl From<InspectArgs> for Recipe {
    fn from(args: InspectArgs) -> Self {
        let mut recipe = create_reading_recipe(args.reading, args.execution);
        move_fields!(recipe <- args; input, preview);
        recipe
    }
}

impl From<ReshapeArgs> for Recipe {
    fn from(args: ReshapeArgs) -> Self {
        let mut recipe = create_reading_recipe(args.reading, args.execution);
        move_fields!(recipe <- args; input, output);
        move_fields!(recipe <- args.target; bands, target, histogram, curve, like, mapping);
        move_fields!(recipe <- args.fit; method, ties, range, source_range, strength, only);
        move_fields!(recipe <- args.fit; mask, mask_nodata, like_nodata, tolerance, weights, seed);
        set_output_fields(&mut recipe, args.terrain, args.writing);
        move_fields!(recipe <- args.fit_outputs; band_masks, save_mapping);
        move_fields!(recipe <- args.display; json, quiet);
        recipe
    }
}

fn parse_recipe_file(path: &Path) -> Result<Recipe, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_RECIPE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the file: {error}"))?;
    if bytes.len() as u64 > MAX_RECIPE_BYTES {
        return Err("the file exceeds 16 MiB, the limit for a recipe".into());
    }
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        return Err("the file is not UTF-8, which TOML requires".into());
    }
    // Parsing in two steps keeps a line number for syntax errors only, where it is accurate.
    let format_error = |error: toml::de::Error| error.to_string().trim_end().to_owned();
    text.parse::<toml::Table>()
        .map_err(format_error)?
        .try_into()
        .map_err(format_error)
}

/// The arguments, on top of the recipe file that they name.
pub fn load_recipe(args: ReshapeArgs) -> Result<Recipe> {
    let Some(path) = &args.recipe else {
        return Ok(args.into());
    };
    let mut recipe = parse_recipe_file(path)
        .map_err(|cause| Error::Invalid(format!("{}: {cause}", path.display()).into()))?;
    recipe.resolve_paths(path.parent().unwrap_or(Path::new("")));
    recipe.merge(args.into());
    Ok(recipe)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::super::args::{Cli, Command};
    use super::*;

    #[test]
    fn every_flag_reaches_the_recipe_key_of_its_name() {
        const CANDIDATES: [&str; 11] = [
            "1",
            "0:1",
            "rank",
            "keep",
            "r",
            "terrarium",
            "u8",
            "big",
            "tif",
            "lzw",
            "cpu",
        ];
        let command = Cli::command();
        for arg in command.find_subcommand("reshape").unwrap().get_arguments() {
            let Some(key) = arg.get_long().filter(|key| *key != "recipe") else {
                continue;
            };
            let parse = |flag: String| Cli::try_parse_from(["hypso", "reshape", &flag]).ok();
            let with_values = CANDIDATES
                .iter()
                .chain(&["0,0,1,1", "nodata", "x", "area", "unity", "none"]);
            let cli = parse(format!("--{key}")).or_else(|| {
                with_values
                    .map(|value| format!("--{key}={value}"))
                    .find_map(parse)
            });
            let Some(Cli {
                command: Command::Reshape(args),
            }) = cli
            else {
                panic!("{key}")
            };
            let recipe = Recipe::from(*args);
            let json = serde_json::to_value(&recipe).unwrap();
            assert_eq!(Vec::from_iter(json.as_object().unwrap().keys()), [key]);
            assert_eq!(serde_json::from_value::<Recipe>(json).unwrap(), recipe);
        }
    }
}
