const SIDES: [(&str, &str); 2] =
    [("seckill, until written to Postgres", "#d4330f"), ("baseline", "#7b8494")];

/// Orders a second by connections, as an SVG.
pub fn bars(points: &[(u32, [f64; 2])]) -> String {
    let highest = points.iter().flat_map(|(_, rates)| *rates).fold(0.0, f64::max);
    let text = |x: usize, y: f64, text: &str| format!(r#"<text x="{x}" y="{y:.0}">{text}</text>"#);
    let mut parts = vec![
        text(370, 24.0, "Accepted orders a second, in thousands"),
        text(370, 330.0, "connections"),
    ];
    for (side, (name, colour)) in SIDES.iter().enumerate() {
        parts.push(format!(
            r#"<text x="20" y="{}" fill="{colour}" text-anchor="start">■ {name}</text>"#,
            54 + side * 20
        ));
    }
    for (at, (connections, rates)) in points.iter().enumerate() {
        let left = 30 + at * 100;
        parts.push(text(left + 38, 308.0, &connections.to_string()));
        for (side, (rate, (_, colour))) in rates.iter().zip(SIDES).enumerate() {
            let (x, height) = (left + side * 39, 220.0 * rate / highest);
            parts.push(format!(
                r#"<rect x="{x}" y="{:.0}" width="37" height="{height:.0}" fill="{colour}"/>"#,
                290.0 - height
            ));
            parts.push(text(x + 18, 285.0 - height, &format!("{:.1}", rate / 1e3)));
        }
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 340" font-family="sans-serif" font-size="14" text-anchor="middle">
<rect width="740" height="340" fill="#fff"/>
{}
</svg>
"##,
        parts.join("\n")
    )
}
