//! The unit of a map's heights.

use super::Georeference;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Unit {
    /// As GDAL spells it.
    pub name: &'static str,
    pub metres: f64,
}

const METRE: Unit = Unit {
    name: "m",
    metres: 1.0,
};
const FOOT: Unit = Unit {
    name: "ft",
    metres: 0.3048,
};
const SURVEY_FOOT: Unit = Unit {
    name: "US survey foot",
    metres: 1200.0 / 3937.0,
};

/// Each unit with its EPSG code, and its names in lower case without separators.
const UNITS: [(Unit, u16, &[&str]); 7] = [
    (METRE, 9001, &["m", "metre", "meter", "metres", "meters"]),
    (
        FOOT,
        9002,
        &[
            "ft",
            "foot",
            "feet",
            "internationalfoot",
            "internationalfeet",
        ],
    ),
    (
        SURVEY_FOOT,
        9003,
        &[
            "ussurveyfoot",
            "ussurveyfeet",
            "ftus",
            "usft",
            "footus",
            "usfoot",
            "usfeet",
        ],
    ),
    (
        Unit {
            name: "km",
            metres: 1000.0,
        },
        9036,
        &["km", "kilometre", "kilometer", "kilometres", "kilometers"],
    ),
    (
        Unit {
            name: "dm",
            metres: 0.1,
        },
        0,
        &["dm", "decimetre", "decimeter", "decimetres", "decimeters"],
    ),
    (
        Unit {
            name: "cm",
            metres: 0.01,
        },
        1033,
        &[
            "cm",
            "centimetre",
            "centimeter",
            "centimetres",
            "centimeters",
        ],
    ),
    (
        Unit {
            name: "mm",
            metres: 0.001,
        },
        1025,
        &[
            "mm",
            "millimetre",
            "millimeter",
            "millimetres",
            "millimeters",
        ],
    ),
];

/// The vertical CRSs of the EPSG dataset that are not in metres.
const CRS_CODES_IN_FEET: [u16; 9] = [5614, 5754, 6130, 6131, 6132, 8050, 8051, 8228, 8897];
const CRS_CODES_IN_SURVEY_FEET: [u16; 7] = [5702, 6358, 6359, 6360, 8052, 8053, 10919];

impl Unit {
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name
            .to_lowercase()
            .replace(|c: char| !c.is_alphabetic(), "");
        UNITS
            .iter()
            .find(|(.., names)| names.contains(&name.as_str()))
            .map(|(unit, ..)| *unit)
    }

    /// The unit of the vertical CRS, if there is one.
    pub fn from_crs(geo: &Georeference) -> Option<Self> {
        if let Some(wkt) = &geo.wkt {
            return Self::from_wkt(&wkt.to_ascii_uppercase());
        }
        match (geo.keys.vertical_crs_code(), geo.keys.vertical_unit_code()) {
            // Writers pair a CRS in metres with a unit key for feet, so the key comes first.
            (_, Some(code)) => UNITS
                .iter()
                .find(|(_, known, _)| *known == code)
                .map(|(unit, ..)| *unit),
            (Some(code), None) if CRS_CODES_IN_FEET.contains(&code) => Some(FOOT),
            (Some(code), None) if CRS_CODES_IN_SURVEY_FEET.contains(&code) => Some(SURVEY_FOOT),
            _ => None,
        }
    }

    fn from_wkt(wkt: &str) -> Option<Self> {
        // The older form of a .prj file has one keyword and value on each line.
        if let Some((_, value)) = wkt.split_once("ZUNITS") {
            return Self::from_name(value.split_whitespace().next()?);
        }
        let (_, vertical) = ["VERT_CS[", "VERTCS[", "VERTCRS["]
            .iter()
            .find_map(|keyword| wkt.split_once(keyword))?;
        let (_, unit) = vertical.split_once("UNIT[")?;
        Self::from_name(unit.split_once(',')?.0)
    }
}
