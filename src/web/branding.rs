//! The company's own name, logo, accent colour and help link.

use std::{fmt, str::FromStr};

use axum::{
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};

use super::App;

/// WCAG asks for 4.5. The rest allows for the tinted backgrounds that links also stand on.
const MIN_CONTRAST: f64 = 5.4;
const WHITE: Colour = Colour([255; 3]);
const BLACK: Colour = Colour([0; 3]);
/// `--surface` of the dark scheme in `app.css`.
const DARK_SURFACE: Colour = Colour([0x18, 0x1f, 0x1e]);

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Branding {
    /// The name in the header and in the title of each page
    #[arg(long, env = "AUTOMAT_BRAND_NAME", default_value = "Automat", value_name = "TEXT")]
    pub brand_name: String,
    /// The URL of the image in the header and in the browser's tab
    #[arg(long, env = "AUTOMAT_LOGO_URL", value_parser = parse_logo_url, value_name = "URL")]
    pub logo_url: Option<url::Url>,
    /// The colour of links and buttons, like #0f766e. It is darkened or lightened as far as text needs to be readable
    #[arg(long, env = "AUTOMAT_ACCENT_COLOR", value_name = "COLOR")]
    pub accent_color: Option<Colour>,
    /// Where the Help link leads, such as the platform team's docs or chat channel
    #[arg(long, env = "AUTOMAT_HELP_URL", value_parser = parse_help_url, value_name = "URL")]
    pub help_url: Option<url::Url>,
}

fn parse_url(text: &str, schemes: &[&str]) -> Option<url::Url> {
    url::Url::parse(text.trim()).ok().filter(|url| schemes.contains(&url.scheme()))
}

fn parse_logo_url(text: &str) -> Result<url::Url, &'static str> {
    parse_url(text, &["https", "http", "data"])
        .ok_or("write the URL of an image, like https://example.com/logo.svg")
}

fn parse_help_url(text: &str) -> Result<url::Url, &'static str> {
    parse_url(text, &["https", "http", "mailto"])
        .ok_or("write a URL like https://example.com/help or mailto:platform@example.com")
}

impl Branding {
    /// What the Content-Security-Policy must allow for the logo.
    pub fn logo_source(&self) -> Option<String> {
        let logo = self.logo_url.as_ref()?;
        Some(if logo.scheme() == "data" { "data:".into() } else { logo.origin().ascii_serialization() })
    }
}

/// The policy forbids inline styles, so the accent has a stylesheet of its own.
pub(super) async fn serve_accent(State(app): State<App>) -> Response {
    let css = app.settings.branding.accent_color.map(|accent| {
        let (light, dark) = (accent.readable_on(WHITE, BLACK), accent.readable_on(DARK_SURFACE, WHITE));
        format!(":root {{ --accent: light-dark({light}, {dark}); --on-accent: light-dark({WHITE}, {DARK_SURFACE}); }}")
    });
    (
        [(header::CONTENT_TYPE, "text/css"), (header::CACHE_CONTROL, "public, max-age=3600")],
        css.unwrap_or_default(),
    )
        .into_response()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour([u8; 3]);

impl Colour {
    /// The relative luminance, as WCAG defines it.
    fn luminance(self) -> f64 {
        let [red, green, blue] = self.0.map(|channel| match f64::from(channel) / 255.0 {
            value if value <= 0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }

    fn contrast(self, other: Self) -> f64 {
        let ratio = (self.luminance() + 0.05) / (other.luminance() + 0.05);
        ratio.max(1.0 / ratio)
    }

    /// Mixes in as little of `towards` as makes it readable on `background`.
    fn readable_on(self, background: Self, towards: Self) -> Self {
        let mixed = |percent: u16| {
            Self([0, 1, 2].map(|at| {
                ((u16::from(self.0[at]) * (100 - percent) + u16::from(towards.0[at]) * percent) / 100) as u8
            }))
        };
        (0..100).map(mixed).find(|colour| colour.contrast(background) >= MIN_CONTRAST).unwrap_or(towards)
    }
}

impl FromStr for Colour {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim().trim_start_matches('#');
        let digits = if digits.len() == 3 {
            digits.chars().flat_map(|digit| [digit; 2]).collect()
        } else {
            digits.to_owned()
        };
        hex::FromHex::from_hex(digits).map(Self).map_err(|_| "write a colour in hexadecimal, like #0f766e")
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "#{}", hex::encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accent_changes_only_as_far_as_it_must() {
        let [navy, yellow] = ["#003366", " FE0"].map(|text| text.parse::<Colour>().unwrap());
        assert_eq!((navy.readable_on(WHITE, BLACK), yellow.readable_on(DARK_SURFACE, WHITE)), (navy, yellow));
        assert!((MIN_CONTRAST..6.0).contains(&yellow.readable_on(WHITE, BLACK).contrast(WHITE)));
        assert!((MIN_CONTRAST..6.0).contains(&navy.readable_on(DARK_SURFACE, WHITE).contrast(DARK_SURFACE)));
        assert!((WHITE.contrast(BLACK) - 21.0).abs() < 1e-9);
        assert!("red; }".parse::<Colour>().is_err());
    }
}
