//! Opens a plain or gzipped file as a stream of UTF-8, within the limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Take};
use std::path::Path;

use encoding_rs::{Decoder, Encoding};
use flate2::bufread::MultiGzDecoder;

use super::limits;
use crate::model::units::exact_size;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The `Take` only counts the bytes that were read.
type CountedFile = BufReader<Take<File>>;

enum Stored {
    Plain(CountedFile),
    Gzip(Box<MultiGzDecoder<CountedFile>>),
}

struct Limited {
    stored: Stored,
    bytes: u64,
}

pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    let mut file = BufReader::with_capacity(64 << 10, file.take(u64::MAX));
    let stored = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Stored::Gzip(Box::new(MultiGzDecoder::new(file))),
        false => Stored::Plain(file),
    };
    let mut source = BufReader::new(Limited { stored, bytes: 0 });
    Ok(match Encoding::for_bom(source.fill_buf()?) {
        // The buffer gives the decoder room for a whole character at every read.
        Some((encoding, _)) => {
            Box::new(BufReader::new(Decoded { source, decoder: encoding.new_decoder() }))
        }
        None => Box::new(source),
    })
}

/// Text with a byte-order mark.
struct Decoded {
    source: BufReader<Limited>,
    decoder: Decoder,
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let bytes = self.source.fill_buf()?;
            let (_, read, written, _) = self.decoder.decode_to_utf8(bytes, buffer, false);
            self.source.consume(read);
            if written > 0 || read == 0 {
                return Ok(written);
            }
        }
    }
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes <= limits::FILE_BYTES {
        return Ok(());
    }
    let limit = exact_size(limits::FILE_BYTES);
    Err(io::Error::other(format!("it is over the limit of {limit}; record fewer steps")))
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.stored {
            Stored::Plain(file) => file.read(buffer)?,
            Stored::Gzip(decoder) => {
                let count = decoder.read(buffer).map_err(|error| match error.kind() {
                    ErrorKind::UnexpectedEof => io::Error::other("the gzip data is cut off"),
                    _ => io::Error::other(format!("the gzip data is damaged: {error}")),
                })?;
                let packed = u64::MAX - decoder.get_ref().get_ref().limit();
                if self.bytes > limits::GZIP_ANY_RATIO_BYTES.max(packed * limits::GZIP_RATIO) {
                    return Err(io::Error::other(format!(
                        "the gzip data expands more than {} times, which is the limit; \
                         if it really is a trace, unpack it first",
                        limits::GZIP_RATIO
                    )));
                }
                count
            }
        };
        self.bytes += count as u64;
        check_size(self.bytes).map(|()| count)
    }
}
