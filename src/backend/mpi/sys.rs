//! MPI's C interface, and the handles of its three binary interfaces.

use std::ffi::{c_char, c_int, c_void};

use crate::backend::Result;
use crate::backend::vendor::Library;

/// A pointer, or in the MPICH family an `int`. On little-endian 64-bit Linux both are passed in
/// the low end of one register or stack slot, so one table serves all.
pub type Handle = usize;
pub type Buffer = *mut c_void;

const _: () = assert!(size_of::<Handle>() == 8 && cfg!(target_endian = "little"));

/// The longest version or error string that any of them allows.
pub const TEXT_BYTES: usize = 8192;

macro_rules! table {
    ($($name:ident($($argument:ty),*);)+) => {
        #[allow(non_snake_case)]
        pub struct Table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> c_int,)+
        }

        impl Table {
            pub fn load(library: &Library) -> Result<Self> {
                // SAFETY: these are the standard's signatures.
                unsafe { Ok(Self { $($name: library.function(&[stringify!($name)])?,)+ }) }
            }
        }
    };
}

table! {
    MPI_Init(*mut c_int, *mut c_void);
    MPI_Finalize();
    MPI_Get_library_version(*mut c_char, *mut c_int);
    MPI_Error_string(c_int, *mut c_char, *mut c_int);
    MPI_Comm_set_errhandler(Handle, Handle);
    MPI_Comm_size(Handle, *mut c_int);
    MPI_Comm_rank(Handle, *mut c_int);
    MPI_Comm_split(Handle, c_int, c_int, *mut Handle);
    MPI_Comm_free(*mut Handle);
    MPI_Barrier(Handle);
    MPI_Allreduce(Buffer, Buffer, c_int, Handle, Handle, Handle);
    MPI_Allgather(Buffer, c_int, Handle, Buffer, c_int, Handle, Handle);
    MPI_Reduce_scatter_block(Buffer, Buffer, c_int, Handle, Handle, Handle);
    MPI_Alltoall(Buffer, c_int, Handle, Buffer, c_int, Handle, Handle);
    MPI_Alltoallv(
        Buffer, *const c_int, *const c_int, Handle, Buffer, *const c_int, *const c_int, Handle, Handle
    );
    MPI_Gather(Buffer, c_int, Handle, Buffer, c_int, Handle, c_int, Handle);
    MPI_Scatter(Buffer, c_int, Handle, Buffer, c_int, Handle, c_int, Handle);
    MPI_Bcast(Buffer, c_int, Handle, c_int, Handle);
    MPI_Reduce(Buffer, Buffer, c_int, Handle, Handle, c_int, Handle);
    MPI_Sendrecv(
        Buffer, c_int, Handle, c_int, c_int, Buffer, c_int, Handle, c_int, c_int, Handle, Buffer
    );
}

/// One value for each binary interface: Open MPI's symbol, MPICH's number, the standard ABI's.
pub struct Named(pub &'static str, pub Handle, pub Handle);

pub const COMM_WORLD: Named = Named("ompi_mpi_comm_world", 0x4400_0000, 0x101);
pub const ERRORS_RETURN: Named = Named("ompi_mpi_errors_return", 0x5400_0001, 0x143);
pub const SUM: Named = Named("ompi_mpi_op_sum", 0x5800_0003, 0x21);
pub const MIN: Named = Named("ompi_mpi_op_min", 0x5800_0002, 0x22);
pub const MAX: Named = Named("ompi_mpi_op_max", 0x5800_0001, 0x23);
pub const PROD: Named = Named("ompi_mpi_op_prod", 0x5800_0004, 0x24);
pub const HALF: Named = Named("ompi_mpi_short_float", 0x4c00_0246, 0x2ca);
pub const FLOAT: Named = Named("ompi_mpi_float", 0x4c00_040a, 0x210);
pub const DOUBLE: Named = Named("ompi_mpi_double", 0x4c00_080b, 0x214);
pub const INT8: Named = Named("ompi_mpi_int8_t", 0x4c00_0137, 0x240);
pub const INT32: Named = Named("ompi_mpi_int32_t", 0x4c00_0439, 0x250);
pub const UINT8: Named = Named("ompi_mpi_uint8_t", 0x4c00_013b, 0x241);
pub const UINT32: Named = Named("ompi_mpi_uint32_t", 0x4c00_043d, 0x251);
pub const INT64: Named = Named("ompi_mpi_int64_t", 0x4c00_083a, 0x258);
pub const UINT64: Named = Named("ompi_mpi_uint64_t", 0x4c00_083e, 0x259);
pub const MPICH_BFLOAT16: Handle = 0x4c00_024c;
