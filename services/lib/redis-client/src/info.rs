use std::collections::HashMap;

/// The reply to `INFO`, or to `CONFIG GET`.
#[derive(Default)]
pub struct Info(pub HashMap<String, String>);

impl Info {
    pub fn parse(text: &str) -> Self {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Self(fields.map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> f64 {
        self.text(name).parse().unwrap_or(0.0)
    }

    pub fn online_replicas(&self) -> usize {
        self.0.values().filter(|value| value.contains("state=online")).count()
    }
}
