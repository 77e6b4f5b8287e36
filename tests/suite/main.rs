//! One test program, so that the library is linked once and every test shares one GPU device.

mod bands;
mod cli;
mod common;
mod corrupt_input;
mod csv;
mod encoders;
mod file_safety;
mod flats;
mod format_variants;
mod formats;
mod golden;
mod gpu;
mod inspect;
mod library;
mod mappings;
mod metadata;
mod outliers;
mod pipelines;
mod png_files;
mod preparation;
mod reference;
mod targets;
mod ties;
mod tiff_builder;
mod tiles;
mod views;
