//! An MPI library: which kind it is, what it has, and its errors as faults.

use std::ffi::{c_char, c_int};
use std::ptr;

use super::sys::{self, Buffer, Handle, Named, Table};
use crate::backend::vendor::{self, Library, Scope};
use crate::backend::{Fault, Result, lacks};
use crate::model::{Dtype, Redop, text};

/// The unversioned name comes first, so that `LD_LIBRARY_PATH` can choose among the kinds.
const SONAMES: [&str; 5] =
    ["libmpi.so", "libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"];

#[derive(Clone, Copy, PartialEq)]
enum Abi {
    OpenMpi,
    Mpich,
    Standard,
}

pub struct MpiLibrary {
    pub table: Table,
    /// Such as "Open MPI v4.1.4".
    pub release: String,
    pub path: String,
    abi: Abi,
    library: Library,
}

/// Calls a function of the table, and turns its status into a fault that names it.
macro_rules! call {
    ($mpi:expr, $name:ident($($argument:expr),*)) => {
        match ($mpi.table.$name)($($argument),*) {
            0 => Ok(()),
            status => Err($mpi.fault(stringify!($name), status)),
        }
    };
}

pub(super) use call;

impl MpiLibrary {
    /// Makes only calls that are allowed before `MPI_Init`.
    pub fn load(stated: Option<&str>) -> Result<Self> {
        let names = stated.as_ref().map_or(&SONAMES[..], std::slice::from_ref);
        let names: Vec<_> = names.iter().map(|&name| name.into()).collect();
        // Open MPI's plug-ins expect its symbols to be there.
        let library = Library::open_in(Scope::Global, "an MPI library", &names)?;
        let table = Table::load(&library)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: this is the standard's signature, and the pointers are to locals.
        unsafe {
            type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
            if let Ok(version) = library.function::<Version>(&["MPI_Abi_get_version"]) {
                version(&mut major, &mut minor);
            }
        }
        let abi = match address(&library, &sys::COMM_WORLD) {
            Ok(_) => Abi::OpenMpi,
            Err(_) if major >= 1 => Abi::Standard,
            Err(_) => Abi::Mpich,
        };
        // SAFETY: the buffer has the room that the standard asks for.
        let about = filled(|text, length| unsafe { (table.MPI_Get_library_version)(text, length) });
        let release = about.split([',', '\n']).next().unwrap_or_default().replace("Version:", "");
        Ok(Self { table, release: text::one_line(&release), path: library.path(), abi, library })
    }

    pub fn handle(&self, named: &Named) -> Result<Handle> {
        match self.abi {
            Abi::OpenMpi => address(&self.library, named),
            Abi::Mpich => Ok(named.1),
            Abi::Standard => Ok(named.2),
        }
    }

    /// `None` where the library lacks it. MPICH 4 aborts on a half, so this is decided by the release.
    pub fn datatype(&self, dtype: Dtype) -> Option<Handle> {
        let is_mpich_5 = is_at_least(&self.release, "MPICH ", [5, 0]);
        let named = match dtype {
            Dtype::Bf16 => {
                return (is_mpich_5 && self.abi == Abi::Mpich).then_some(sys::MPICH_BFLOAT16);
            }
            Dtype::F16 => {
                let is_new_intel = is_at_least(&self.release, "Intel(R) MPI Library ", [2021, 15]);
                (self.abi == Abi::OpenMpi || is_mpich_5 || is_new_intel).then_some(sys::HALF)?
            }
            Dtype::F32 => sys::FLOAT,
            Dtype::F64 => sys::DOUBLE,
            Dtype::I8 => sys::INT8,
            Dtype::I32 => sys::INT32,
            Dtype::U8 => sys::UINT8,
            Dtype::U32 => sys::UINT32,
            Dtype::I64 => sys::INT64,
            Dtype::U64 => sys::UINT64,
            Dtype::F8e4m3 | Dtype::F8e5m2 => return None,
        };
        self.handle(&named).ok()
    }

    pub fn op(&self, redop: Option<Redop>) -> Result<Handle> {
        self.handle(match redop {
            Some(Redop::Sum) | None => &sys::SUM,
            Some(Redop::Min) => &sys::MIN,
            Some(Redop::Max) => &sys::MAX,
            Some(Redop::Prod) => &sys::PROD,
            Some(Redop::Avg) => return Err(lacks("avg")),
        })
    }

    /// `MPI_IN_PLACE`.
    pub fn in_place(&self) -> Buffer {
        ptr::without_provenance_mut(if self.abi == Abi::Mpich { usize::MAX } else { 1 })
    }

    /// `MPI_STATUS_IGNORE`.
    pub fn no_status(&self) -> Buffer {
        ptr::without_provenance_mut((self.abi == Abi::Mpich).into())
    }

    #[cold]
    pub fn fault(&self, call: &str, status: c_int) -> Fault {
        // SAFETY: the buffer has the room that the standard asks for.
        let why =
            filled(|text, length| unsafe { (self.table.MPI_Error_string)(status, text, length) });
        Fault::Call(format!("{call}: {} (code {status})", text::one_line(&why)))
    }
}

fn address(library: &Library, named: &Named) -> Result<Handle> {
    // SAFETY: only the symbol's address is taken.
    unsafe { library.function::<Buffer>(&[named.0]) }.map(Buffer::expose_provenance)
}

/// Empty if `fill` fails.
fn filled(fill: impl FnOnce(*mut c_char, *mut c_int) -> c_int) -> String {
    let mut text = [0; sys::TEXT_BYTES + 1];
    fill(text.as_mut_ptr(), &mut 0);
    // SAFETY: the last byte is still zero.
    unsafe { vendor::c_text(text.as_ptr()) }
}

fn is_at_least(release: &str, maker: &str, least: [u32; 2]) -> bool {
    let numbers =
        release.strip_prefix(maker).unwrap_or_default().split(|c: char| !c.is_ascii_digit());
    numbers.map_while(|number| number.parse::<u32>().ok()).ge(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_compared_by_number_and_only_within_one_maker() {
        let new = |release| is_at_least(release, "MPICH ", [5, 0]);
        assert!(new("MPICH 5.0.2") && new("MPICH 5.0b1") && new("MPICH 10.1"));
        assert!(!new("MPICH 4.3.2") && !new("MPI VERSION : CRAY MPICH version 8.1"));
    }
}
