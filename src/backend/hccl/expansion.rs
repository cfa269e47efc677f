//! HCCL's expansion mode, which chooses the engine that turns a collective into tasks.

use super::chip::Chip;
use crate::model::hcom::EXPANSION_VARIABLE as VARIABLE;

/// The mode in effect in this process.
pub fn mode(soc_name: &str) -> Result<String, String> {
    Chip::expansion_mode(soc_name, &std::env::var(VARIABLE).unwrap_or_default())
}

impl Chip {
    /// The mode that a value of the variable gives.
    ///
    /// Refuses a value that the chip does not know. Huawei's documents say that HCCL then uses the
    /// default in silence, and its source shows an error; either way the run would not be of that mode.
    pub fn expansion_mode(soc_name: &str, given: &str) -> Result<String, String> {
        // The default comes first.
        let known: &[&str] = match Chip::of(soc_name) {
            Chip::A3 => &["AI_CPU", "AICPU_CacheDisable", "AIV", "HOST"],
            Chip::A2 => &["HOST", "HOST_TS", "AI_CPU", "AIV"],
            Chip::Duo => &["HOST", "AI_CPU"],
            Chip::First910 => &["HOST"],
            // Its modes differ between releases, and HCCL rejects a wrong one.
            Chip::Other => return Ok(if given.is_empty() { "default" } else { given }.into()),
        };
        match given {
            "" => Ok(known[0].into()),
            _ if known.contains(&given) => Ok(given.into()),
            _ => Err(format!(
                "{VARIABLE} is `{given}`, which is not a mode of {soc_name} (valid: {})",
                known.join(", ")
            )),
        }
    }
}

#[test]
fn the_default_depends_on_the_chip_and_only_known_chips_refuse_a_value() {
    for (soc, given, mode) in [
        ("Ascend910_9391", "", Some("AI_CPU")),
        ("Ascend910_9391", "aiv", None),
        ("Ascend910_9391", "HOST_TS", None),
        ("Ascend910B3", "", Some("HOST")),
        ("Ascend910B3", "AIV", Some("AIV")),
        ("Ascend950", "", Some("default")),
        ("Ascend950", "CCU_MS", Some("CCU_MS")),
    ] {
        assert_eq!(Chip::expansion_mode(soc, given).ok().as_deref(), mode, "{soc} {given}");
    }
}
