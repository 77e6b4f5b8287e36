//! CSV targets, as spreadsheets save them.

use hypso::Target;
use proptest::prelude::*;

use crate::common::*;

fn parse_histogram_csv(text: impl AsRef<[u8]>) -> hypso::Result<Target> {
    Target::histogram_csv(TestDirectory::new().write("drawn.csv", text))
}

fn parse_curve_csv(text: impl AsRef<[u8]>) -> hypso::Result<Target> {
    Target::curve_csv(TestDirectory::new().write("curve.csv", text))
}

#[test]
fn histogram_dialects_parse_equally() {
    for text in [
        "10\n40.5\n0\n25",
        "10,40.5,0,25\n",
        "weights,10,40.5,0,25\n",
        "\u{feff}Weight\r\n10\r\n\r\n40.5\r\n0\r\n25\r\n\r\n",
        "My island,\nVersion,2\n,\nstep,weight\n1,10\n2,40.5\n3,0\n4,25\nTotal,75.5\n",
        "sep=;\nHöhe;Anteil\n0,25;10%\n0,5;40,5%\n0,75;0%\n1;25%\n",
        "band\tshare\ndeep\t10\nshelf\t40.5\ncliff\t0\nhills\t25\n",
        ",,\n,\"height\",\"weight\"\n,\"400m\",\"25\"\n,300m,0\n,200m,40.5\n,100m,10\n",
        "# drawn by hand\n 1   10\n 2   40.5\n 3   0\n 4   25\n",
        "height,0.125,0.375,0.625,0.875\nweight,10,40.5,0,25\n",
        "sea,shelf,cliff,hills\n10,40.5,0,25\n",
        "Weights of my first island\nvalue\n10\n40.5\n0\n25\n\nDrawn in May\n",
        "weight,note\r10,deep\r40.5,\"wide, flat\"\r0,\r25,top\r",
    ] {
        assert_eq!(
            parse_histogram_csv(text).unwrap_or_else(|error| panic!("{text:?}: {error}")),
            Target::histogram(&[10.0, 40.5, 0.0, 25.0]).unwrap(),
            "{text:?}"
        );
    }
    let utf16: Vec<u8> = "\u{feff}weight\r\n1\r\n3\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(
        parse_histogram_csv(utf16).unwrap(),
        Target::histogram(&[1.0, 3.0]).unwrap()
    );
    assert_eq!(
        parse_histogram_csv("weight\n\"1,200.5\"\n\"3,000\"\n").unwrap(),
        Target::histogram(&[1200.5, 3000.0]).unwrap()
    );
}

#[test]
fn curve_dialects_parse_equally() {
    for text in [
        "0,0\n60,0.25\n100,1\n",
        "Coast profile\n\nPercent;Height\n0%;0\n60%;0,25\n100%;1\n",
        "height,percent below\n0,0\n0.25,60\n1,100\n",
        "1\t100%\n0.25\t60%\n0\t0%\n",
        "percent,0,60,100\nheight,0,0.25,1\n",
        "0,60,100\n0,0.25,1\n",
        "```\npercent,height\n(%),(%)\n0,0\n60,25\n100,100\n```\n",
        "id,share,elevation\n1,0,0%\n2,60,25%\n3,100,100%\n",
    ] {
        assert_eq!(
            parse_curve_csv(text).unwrap_or_else(|error| panic!("{text:?}: {error}")),
            Target::parse_curve("0:0,60:0.25,100:1").unwrap(),
            "{text:?}"
        );
    }
    assert_eq!(
        parse_curve_csv("percent,height (m)\n10,-50\n90,1200\n").unwrap(),
        Target::parse_curve("10:-50m,90:1200m").unwrap()
    );
}

#[test]
fn invalid_or_ambiguous_table_names_its_row() {
    assert_error_contains(
        parse_histogram_csv("weight\n1\n-4\n"),
        &["drawn.csv", "row 3", "-4"],
    );
    assert_error_contains(
        parse_histogram_csv("weight\n1\nlots\n2\n3\n"),
        &["row 3", "lots"],
    );
    assert_error_contains(parse_histogram_csv("weight\n1\n2\n#DIV/0!\n"), &["row 4"]);
    assert_error_contains(
        parse_histogram_csv("step,weight\n1,5\n2,\n3,1\n"),
        &["row 3"],
    );
    assert_error_contains(
        parse_histogram_csv("weight\n\"1,234\"\n5\n"),
        &["row 2", "1,234"],
    );
    assert_error_contains(
        parse_histogram_csv("weight\n0,5\n1,5\n"),
        &["decimal comma"],
    );
    assert_error_contains(
        parse_histogram_csv("height,weight\n0,1\n10,2\n500,3\n"),
        &["equal steps"],
    );
    assert_error_contains(parse_histogram_csv("5,1\n2,7\n9,3\n"), &["which column"]);
    assert_error_contains(
        parse_histogram_csv("step,weight\n1,\n2,5\n3,\n4,\n"),
        &["row 2"],
    );
    for (text, row) in [
        ("weight\n1O\n20\n30\n", "row 2"),
        ("1O\n20\n30\n", "row 1"),
        ("weight\n10\n20\n3O\n", "row 4"),
        ("weight\n10\n20\nlots\n", "row 4"),
        ("name,weight\nsea,\nplain,20\nhill,30\n", "row 2"),
        ("sea,\nplain,20\nhill,30\n", "row 1"),
        ("sea,10\nplain,20\nhill,\n", "row 3"),
        ("step,weight\n1,\n2,\n3,\n", "row 2"),
        ("height,1,2,3\nweight,5,x,7\n", "row 2, column 3"),
    ] {
        assert_error_contains(parse_histogram_csv(text), &[row]);
    }
    for no_weights in ["height\n100\n200\n300\n", "1,\n2,5\n3,\n4,\n"] {
        assert_error_contains(parse_histogram_csv(no_weights), &["evenly spaced"]);
    }
    assert_error_contains(parse_histogram_csv("title\n"), &["no numbers"]);
    assert_error_contains(
        parse_curve_csv("percent,height\n0,0\n50,0.6\n70,0.4\n"),
        &["row 4", "falls"],
    );
    assert_error_contains(
        parse_curve_csv("percent,height\n50,120\n"),
        &["row 2", "120m"],
    );
    assert_error_contains(parse_curve_csv("percent,height (ft)\n50,120\n"), &["ft"]);
}

proptest! {
    #![proptest_config(seeded_config(256))]

    #[test]
    fn weights_round_trip_with_any_separator(
        weights in prop::collection::vec(1..5000u32, 2..20),
        separator in "[,;\t]",
        has_header: bool,
    ) {
        let rows = weights
            .iter()
            .enumerate()
            .map(|(step, weight)| format!("{step}{separator}{weight}\n"));
        let text = format!(
            "{}{}",
            if has_header {
                format!("step{separator}weight\n")
            } else {
                String::new()
            },
            String::from_iter(rows)
        );
        prop_assert_eq!(
            parse_histogram_csv(text).unwrap(),
            Target::histogram(&crate::reference::to_f64(&weights)).unwrap()
        );
    }

    #[test]
    fn random_text_parses_or_names_file_in_error(
        text in "([0-9]{1,3}|[-,;.%\"m# \t\n\r]|weight|height|total|nan|é){0,40}",
    ) {
        for error in [parse_histogram_csv(&text), parse_curve_csv(&text)]
            .into_iter()
            .filter_map(Result::err)
        {
            prop_assert!(error.to_string().contains(".csv"));
        }
    }
}
