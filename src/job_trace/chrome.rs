//! Reads a Chrome trace, which is what torch.profiler and Ascend's profiler write.

use std::io::{self, Read};

use super::ascend::{AscendEvents, AscendMetadata};
use super::event::{StepMarks, TraceEvent};
use super::json::{JsonStream, JsonValue};
use super::record::RankTrace;
use super::torch::TorchEvents;

#[derive(Default)]
struct Events {
    steps: StepMarks,
    torch: TorchEvents,
    ascend: AscendEvents,
}

/// `None` for JSON that is not a trace.
pub fn read(reader: impl Read, metadata: &AscendMetadata) -> io::Result<Option<RankTrace>> {
    let (mut stream, mut events) = (JsonStream::new(reader), Events::default());
    let is_trace = match stream.accept(b'{')? {
        true => events.read_object(&mut stream)?,
        false => events.read_list(&mut stream)?,
    };
    if !is_trace {
        return Ok(None);
    }
    if stream.peek()?.is_some() {
        return Err(stream.invalid("more follows the end of the trace; keep each in its own file"));
    }
    // An Ascend trace has torch's events too, but only HCCL's own have the sizes.
    Ok(Some(match events.ascend.has_calls() {
        true => events.ascend.finish(&events.steps, metadata),
        false => events.torch.finish(&events.steps),
    }))
}

impl Events {
    fn read_object(&mut self, stream: &mut JsonStream<impl Read>) -> io::Result<bool> {
        let mut is_trace = false;
        while !stream.accept(b'}')? {
            let key = stream.value()?.text().to_owned();
            match key.as_str() {
                "traceEvents" if !self.read_list(stream)? => return Ok(false),
                "traceEvents" => is_trace = true,
                // An execution trace, which PyTorch may write into the same folder.
                "nodes" if !is_trace => return Ok(false),
                "distributedInfo" => self.torch.set_distributed_info(stream.value()?),
                _ => drop(stream.value()?),
            }
        }
        Ok(is_trace)
    }

    /// Stops at once, with false, if the first item is no event.
    fn read_list(&mut self, stream: &mut JsonStream<impl Read>) -> io::Result<bool> {
        if !stream.accept(b'[')? {
            return Ok(false);
        }
        let mut is_first = true;
        while !stream.accept(b']')? {
            let event = stream.value()?;
            if std::mem::take(&mut is_first) && event.member("ph").is_none() {
                return Ok(false);
            }
            if !event.0.starts_with(b"{") {
                return Err(stream.invalid("an event is not an object"));
            }
            self.add(event)?;
        }
        Ok(true)
    }

    fn add(&mut self, event: JsonValue) -> io::Result<()> {
        let name = event.member("name").unwrap_or_default().text();
        if let Some(number) = name.strip_prefix(StepMarks::PREFIX)
            && let Some(event) = TraceEvent::complete(event)
        {
            self.steps.add(number, &event);
        }
        self.torch.add(name, event)?;
        self.ascend.add(name, event)
    }
}
