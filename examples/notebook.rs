//! A strip of terrain from three summed sines, before and after it is given 40% water and 10% snow.

use hypso::{Options, Span, Target};

fn draw(title: &str, heights: &[f64]) {
    println!(
        "{title}: {}% water",
        heights.iter().filter(|height| **height < 0.3).count() * 100 / heights.len()
    );
    for level in (0..10).rev().map(|tenth| f64::from(tenth) / 10.0) {
        let cell = |height: &f64| match (*height >= level, level) {
            (true, 0.8..) => '*',
            (true, _) => '#',
            (false, ..=0.3) => '~',
            (false, _) => ' ',
        };
        println!("{}", String::from_iter(heights.iter().map(cell)));
    }
}

fn main() -> hypso::Result<()> {
    let sines =
        |x: f64| 0.55 + 0.2 * (x / 9.0).sin() + 0.1 * (x / 3.7).sin() + 0.05 * (x / 1.3).sin();
    let mut heights: Vec<f64> = (0..100).map(|x| sines(x.into())).collect();
    draw("Before", &heights);

    let bands = Target::parse_bands("water=40@0.3,land=50@0.8,snow=10")?;
    hypso::reshape(&mut heights, Options::new(bands).source_range(Span::UNIT))?;
    draw("After", &heights);
    Ok(())
}
