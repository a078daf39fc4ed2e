use std::sync::{LazyLock, OnceLock};

use redis::{Cmd, ToRedisArgs};

pub struct Script {
    source: &'static str,
    hash: OnceLock<String>,
}

impl Script {
    pub const fn new(source: &'static str) -> Self {
        Self { source, hash: OnceLock::new() }
    }

    /// All keys must share one hash tag.
    pub fn call<'a>(&'a self, keys: &'a [String]) -> Call<'a> {
        let hash = self.hash.get_or_init(|| redis::Script::new(self.source).get_hash().into());
        let mut command = redis::cmd("EVALSHA");
        command.arg(hash).arg(keys.len()).arg(keys);
        Call { script: self, keys, command, durable: false, needs_trust: false }
    }
}

pub struct Call<'a> {
    script: &'a Script,
    keys: &'a [String],
    pub(crate) command: Cmd,
    pub(crate) durable: bool,
    pub(crate) needs_trust: bool,
}

impl Call<'_> {
    pub fn arg(mut self, arg: impl ToRedisArgs) -> Self {
        self.command.arg(arg);
        self
    }

    /// With `replica` durability, the reply is held back until the replicas have all that the
    /// script wrote or saw. The first key must be a hash.
    pub fn durable(self) -> Self {
        Self { durable: true, ..self }
    }

    /// Durable, and refused by a server that is not trusted to keep the write.
    pub fn only_if_trusted(self) -> Self {
        Self { needs_trust: true, ..self.durable() }
    }

    pub(crate) fn first_key(&self) -> &str {
        &self.keys[0]
    }

    /// The same call for a server that lacks the script. Unlike `SCRIPT LOAD`, `EVAL` involves no
    /// other node.
    pub(crate) fn with_source(&self) -> Cmd {
        let mut command = redis::cmd("EVAL");
        command.arg(self.script.source);
        for arg in self.command.args_iter().skip(2) {
            if let redis::Arg::Simple(bytes) = arg {
                command.arg(bytes);
            }
        }
        command
    }

    /// A write for `WAIT` to wait on, in case the script made none.
    pub(crate) fn touch(&self) -> Cmd {
        static TOUCH: LazyLock<Cmd> =
            LazyLock::new(|| redis::cmd("EVAL").arg(include_str!("touch.lua")).to_owned());
        TOUCH.clone().arg(self.keys.len()).arg(self.keys).to_owned()
    }
}
