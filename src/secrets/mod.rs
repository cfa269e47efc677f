//! Keeps secrets out of everything that collplan writes.
//!
//! A plan's secrets are replaced by references when it is read, and revealed only for the programs
//! that need them. All other text is masked where it enters a run, a log or the terminal.

mod detect;
mod plan;
mod stored;
mod vault;

use std::sync::{LazyLock, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::vault::Vault;
use crate::error::{Error, Result};
use crate::model::text;
use crate::plan::Plan;

/// The secrets of this process's environment and of its plan.
static VAULT: LazyLock<RwLock<Vault>> = LazyLock::new(|| {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    RwLock::new(Vault::new(std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)))))
});

fn vault() -> RwLockReadGuard<'static, Vault> {
    VAULT.read().expect("no holder panics")
}

fn vault_mut() -> RwLockWriteGuard<'static, Vault> {
    VAULT.write().expect("no holder panics")
}

/// The text with `(masked)` for each known secret, and for all that looks like one.
pub fn mask(text: &str) -> String {
    vault().mask(text)
}

/// A variable's value, masked as a whole if it holds a secret.
pub fn mask_variable(name: &str, value: &str) -> String {
    vault().mask_variable(name, value)
}

/// Masks every text of a record that is stored as TOML.
pub fn mask_record<T: Serialize + DeserializeOwned>(record: &mut T) -> Result<()> {
    let given = toml::Value::try_from(&*record).expect("it is stored as TOML");
    let mut masked = given.clone();
    stored::mask(&vault(), "", &mut masked);
    if masked != given {
        let error = |error| Error::Input(format!("a secret cannot be masked: {error}"));
        *record = masked.try_into().map_err(error)?;
    }
    Ok(())
}

/// Replaces the plan's secrets by references.
pub fn hide(plan: &mut Plan) -> Result<()> {
    plan::hide(plan, &mut vault_mut())
}

/// The text of a plan as it may be stored. All that is not secret stays as it was written.
pub fn hide_in_toml(text: &str) -> String {
    plan::hide_in_toml(text, &mut vault_mut())
}

/// Fails if the plan refers to a secret that the environment does not hold.
pub fn require_all() -> Result<()> {
    match &vault().missing()[..] {
        [] => Ok(()),
        names => Err(Error::Input(format!(
            "the plan takes a secret from the environment, where it is not set: export {}",
            text::join(names, ", ")
        ))),
    }
}

/// The text with the values of its references, for the program that needs them.
pub fn reveal(text: &str) -> String {
    vault().reveal(text)
}
