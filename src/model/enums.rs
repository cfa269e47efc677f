//! The enums of plans and run files, with the spellings that other tools use.

use super::text;

/// What a word may begin with, as in `ncclAllReduce` and `torch.bfloat16`.
pub const VENDOR_PREFIXES: [&str; 7] = ["torch", "nccl", "hccl", "hcom", "mpi", "osu", "dt"];

/// An enum whose values have one stored name each and are read from many spellings.
pub trait Word: Copy + 'static {
    /// What a value is called in a message.
    const KIND: &'static str;
    const ALL: &'static [Self];

    fn name(self) -> &'static str;

    /// Other spellings, in lower case and without separators.
    fn aliases(self) -> &'static [&'static str];

    fn read(spelling: &str) -> Option<Self> {
        if let Some(word) = Self::ALL.iter().find(|word| word.name() == spelling) {
            return Some(*word);
        }
        let folded = fold(spelling);
        let bare = VENDOR_PREFIXES
            .iter()
            .find_map(|vendor| folded.strip_prefix(vendor))
            .unwrap_or(&folded);
        [&folded, bare.trim_end_matches("perf")].into_iter().find_map(|spelling| {
            let matches =
                |word: &&Self| fold(word.name()) == spelling || word.aliases().contains(&spelling);
            Self::ALL.iter().find(matches).copied()
        })
    }

    /// Like [`Word::read`], with a message that offers the nearest valid word.
    fn parse(spelling: &str) -> Result<Self, String> {
        Self::read(spelling).ok_or_else(|| {
            let spellings = Self::ALL.iter().flat_map(|word| {
                let all = std::iter::once(word.name()).chain(word.aliases().iter().copied());
                all.map(|spelling| (spelling, word.name()))
            });
            let nearest = text::nearest_by(spelling, spellings).unwrap_or_default();
            let names: Vec<_> = Self::ALL.iter().map(|word| word.name()).collect();
            format!(
                "unknown {} `{spelling}`; did you mean `{nearest}`? (valid: {})",
                Self::KIND,
                names.join(", ")
            )
        })
    }
}

fn fold(spelling: &str) -> String {
    let kept = spelling.chars().filter(|c| !matches!(c, '_' | '-' | '.' | ' '));
    kept.flat_map(char::to_lowercase).collect()
}

macro_rules! words {
    ($(
        $(#[$doc:meta])*
        $type:ident as $kind:literal { $($value:ident = $name:literal $(| $alias:literal)*,)+ }
    )+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $type {
            $(#[serde(rename = $name)] $value,)+
        }

        impl Word for $type {
            const KIND: &'static str = $kind;
            const ALL: &'static [Self] = &[$(Self::$value),+];

            fn name(self) -> &'static str {
                match self { $(Self::$value => $name,)+ }
            }

            fn aliases(self) -> &'static [&'static str] {
                match self { $(Self::$value => &[$($alias),*],)+ }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    )+};
}

words! {
    /// A collective.
    Op as "op" {
        AllReduce = "all_reduce",
        AllGather = "all_gather" | "allgatherintotensor",
        ReduceScatter = "reduce_scatter" | "reducescattertensor" | "reducescatterblock",
        AllToAll = "all_to_all" | "alltoallv" | "alltoallsingle" | "all2all" | "a2a",
        Broadcast = "broadcast" | "bcast",
        Reduce = "reduce",
        SendRecv = "send_recv" | "batchsendrecv",
        Gather = "gather",
        Scatter = "scatter",
        Barrier = "barrier",
    }

    Dtype as "dtype" {
        Bf16 = "bf16" | "bfloat16" | "bfp16",
        F16 = "f16" | "fp16" | "float16" | "half",
        F32 = "f32" | "fp32" | "float32" | "float",
        F64 = "f64" | "fp64" | "float64" | "double",
        I8 = "i8" | "int8" | "char",
        I32 = "i32" | "int32" | "int",
        U8 = "u8" | "uint8",
        U32 = "u32" | "uint32",
        I64 = "i64" | "int64" | "long",
        U64 = "u64" | "uint64",
        F8e4m3 = "f8e4m3" | "fp8e4m3" | "float8e4m3" | "float8e4m3fn",
        F8e5m2 = "f8e5m2" | "fp8e5m2" | "float8e5m2",
    }

    Redop as "redop" {
        Sum = "sum",
        Min = "min" | "minimum",
        Max = "max" | "maximum",
        Prod = "prod" | "product",
        Avg = "avg" | "average" | "mean",
    }

    BenchMode as "bench_mode" {
        Event = "event",
        Batch = "batch",
        Kernel = "kernel",
    }

    /// Which of a case's two sizes `bytes_grid` lists.
    SizeBasis as "size_basis" {
        Message = "message",
        Total = "total",
    }

    Buffers as "buffers" {
        Plain = "plain",
        Library = "library",
        Registered = "registered",
        Symmetric = "symmetric",
    }

    /// What runs on a second stream while a collective is timed.
    Overlap as "overlap" {
        None = "none",
        Matmul = "matmul" | "gemm",
    }

    Formulation as "formulation" {
        Batched = "batched" | "einsum" | "bmm",
        Linear = "linear",
    }

    Placement as "placement" {
        First = "first",
        Concurrent = "concurrent",
        Rails = "rails" | "rail",
        EachNode = "each_node" | "pernode",
        Pairs = "pairs" | "pair" | "pairwise",
    }

    Submit as "submit" {
        Sequential = "sequential",
        Grouped = "grouped",
        Graph = "graph",
        SequentialGraph = "sequential_graph",
    }

    /// The column along which `speedup` compares.
    SpeedupOver as "speedup_over" {
        Variant = "variant" | "variants",
        Submit = "submit",
        Formulation = "formulation",
        Buffers = "buffers",
    }

    /// What the figure that an external command prints is.
    ResultUnit as "unit" {
        Us = "us" | "µs" | "μs" | "usec",
        Ms = "ms" | "msec",
        Algbw = "algbw_gb_per_s" | "algbw",
        Busbw = "busbw_gb_per_s" | "busbw",
    }

    /// `auto` tries HCCL, NCCL and the host, in this order.
    BackendKind as "backend" {
        Auto = "auto",
        Hccl = "hccl",
        Nccl = "nccl",
        Mpi = "mpi",
        Torch = "torch" | "pytorch",
        Host = "host" | "cpu",
    }

    /// A back end of torch.distributed.
    TorchBackend as "torch_backend" {
        Nccl = "nccl" | "rccl",
        Hccl = "hccl",
        Xccl = "xccl",
        Gloo = "gloo",
    }

    /// `Single` is one process on each node, with a thread for each of its ranks.
    ProcessModel as "process_model" {
        PerRank = "per_rank",
        Single = "single",
    }

    LauncherKind as "launcher" {
        Local = "local",
        Srun = "srun" | "slurm",
        Mpirun = "mpirun" | "mpiexec",
    }

    /// Worst first: a case has the least status of its replicates.
    Status as "status" {
        Wrong = "wrong",
        Timeout = "timeout",
        Failed = "failed",
        Pending = "pending",
        Skipped = "skipped",
        Ok = "ok",
    }

    /// What a diff says of a case. The whole diff has the first that any case has, up to `Unchanged`.
    Verdict as "verdict" {
        Regression = "regression" | "regressions",
        Suspect = "suspect" | "suspects",
        Improvement = "improvement" | "improvements",
        Inconclusive = "inconclusive",
        Unchanged = "unchanged",
        Added = "added",
        Removed = "removed",
    }

    /// What a diff's finding is about.
    Scope as "scope" {
        Sizes = "sizes",
        Series = "series",
        Run = "run",
        Launches = "launches",
        Tail = "tail",
        Status = "status",
    }

    RunStatus as "run status" {
        Running = "running",
        Complete = "complete",
        Partial = "partial",
        Interrupted = "interrupted",
    }
}

impl Op {
    pub fn reduces(self) -> bool {
        match self {
            Self::AllReduce | Self::ReduceScatter | Self::Reduce => true,
            Self::AllGather | Self::AllToAll | Self::Broadcast | Self::SendRecv => false,
            Self::Gather | Self::Scatter | Self::Barrier => false,
        }
    }

    /// Whether the data starts or ends on one rank.
    pub fn has_root(self) -> bool {
        match self {
            Self::Broadcast | Self::Reduce | Self::Gather | Self::Scatter => true,
            Self::AllReduce | Self::AllGather | Self::ReduceScatter | Self::AllToAll => false,
            Self::SendRecv | Self::Barrier => false,
        }
    }
}

impl Dtype {
    pub fn bytes(self) -> u64 {
        match self {
            Self::I8 | Self::U8 | Self::F8e4m3 | Self::F8e5m2 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

impl Submit {
    /// Whether the calls are captured once and replayed.
    pub fn is_graph(self) -> bool {
        match self {
            Self::Sequential | Self::Grouped => false,
            Self::Graph | Self::SequentialGraph => true,
        }
    }

    /// Whether the collectives are made in one group call.
    pub fn is_grouped(self) -> bool {
        match self {
            Self::Sequential | Self::SequentialGraph => false,
            Self::Grouped | Self::Graph => true,
        }
    }
}

impl Verdict {
    pub fn is_change(self) -> bool {
        self <= Self::Improvement
    }
}

impl Status {
    pub fn is_failure(self) -> bool {
        self <= Self::Failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_tools_spellings_are_read() {
        for spelling in ["allreduce", "AllReduce", "ALL-REDUCE", "ncclAllReduce", "all_reduce_perf"]
        {
            assert_eq!(Op::read(spelling), Some(Op::AllReduce), "{spelling}");
        }
        assert_eq!(Op::read("MPI_Bcast"), Some(Op::Broadcast));
        assert_eq!(Op::read("sendrecv"), Some(Op::SendRecv));
        for spelling in ["bfloat16", "torch.bfloat16", "BF16", "DT_BF16", "bfp16"] {
            assert_eq!(Dtype::read(spelling), Some(Dtype::Bf16), "{spelling}");
        }
        assert_eq!(Dtype::read("float"), Some(Dtype::F32));
        assert_eq!(BackendKind::read("NCCL"), Some(BackendKind::Nccl));
    }

    #[test]
    fn a_near_miss_is_refused_and_offered_the_nearest_name() {
        assert_eq!(Dtype::read("int16"), None);
        assert!(Op::parse("all_reduse").unwrap_err().contains("did you mean `all_reduce`"));
        assert!(Dtype::parse("flaot32").unwrap_err().contains("did you mean `f32`"));
    }
}
