//! Pictures of a parcel, for sales without a photo.

use maud::html;

const COLOURS: u32 = 9;

/// The slug picks the colour.
pub fn file_name(slug: &str) -> String {
    name(slug.bytes().fold(0, |colour, byte| (colour * 31 + u32::from(byte)) % COLOURS))
}

pub fn files() -> impl Iterator<Item = (String, String)> {
    (0..COLOURS).map(|colour| (name(colour), parcel(180 + colour * 20)))
}

fn name(colour: u32) -> String {
    format!("parcel-{colour}.svg")
}

fn parcel(hue: u32) -> String {
    let tone = |turn: u32, light: u32| format!("hsl({} 58% {light}%)", (hue + turn) % 360);
    let faces = [
        ("M200 120 296 168 200 216 104 168z", tone(0, 68)),
        ("M104 168 200 216v104l-96-48z", tone(0, 54)),
        ("M296 168 200 216v104l96-48z", tone(0, 42)),
        ("m142 149 20-10 96 48-20 10zm96-10 20 10-96 48-20-10z", tone(150, 88)),
        ("m142 187 20 10v104l-20-10z", tone(150, 80)),
        ("m238 197 20-10v104l-20 10z", tone(150, 68)),
        (
            "M200 168c-58-6-62-56-34-56 18 0 30 28 34 56 4-28 16-56 34-56 28 0 24 50-34 56z",
            tone(150, 76),
        ),
        (
            "m86 84 5 14 14 5-14 5-5 14-5-14-14-5 14-5zm236 24 4 10 10 4-10 4-4 10-4-10-10-4 10-4z",
            tone(150, 88),
        ),
    ];
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 400 400" width="400" height="400" {
            rect width="400" height="400" fill=(tone(0, 13)) {}
            circle cx="200" cy="205" r="168" fill=(tone(0, 17)) {}
            circle cx="200" cy="205" r="132" fill=(tone(0, 22)) {}
            ellipse cx="200" cy="304" rx="112" ry="28" fill=(tone(0, 11)) {}
            @for (outline, colour) in faces { path d=(outline) fill=(colour) {} }
        }
    };
    picture.into_string()
}
