//! Blends and inserts whose operands are constants or arguments on the stack. An allocator may
//! commute these instructions and fold a load into them, and either changes their immediate.

use anyhow::Result;

use super::body::Body;
use super::emitter::Value;
use crate::one_in;

impl<'c> Body<'_, 'c> {
    pub fn shuffle_parameters(&mut self) -> Result<()> {
        let mut vectors = self.parameters();
        vectors.retain(|parameter| parameter.ty.is_vector() && !parameter.ty.is_mask());
        // The last ones are on the stack.
        let Some(&last) = vectors.last() else { return Ok(()) };
        vectors.retain(|parameter| parameter.ty == last.ty);
        let mut sources = vectors.split_off(vectors.len().saturating_sub(2));
        sources.push(self.constant(last.ty));
        // A second use keeps instruction selection from folding the load itself.
        sources.iter().try_for_each(|&source| self.observe(source))?;

        self.repeat(|body| {
            for _ in 0..body.rng.u32(1..4) {
                if !one_in(&mut body.rng, 3) {
                    body.call_runtime()?;
                }
                let fresh = body.runtime.input(&mut body.rng, last.ty)?;
                let mut operands = [sources[body.rng.usize(..sources.len())], fresh];
                body.rng.shuffle(&mut operands);
                let blend = body.blend(operands)?;
                body.observe(blend)?;
            }
            Ok(())
        })
    }

    /// Most lanes stay in place or become zero.
    fn blend(&mut self, operands: [Value<'c>; 2]) -> Result<Value<'c>> {
        let (emit, ty, rng) = (self.emit, operands[0].ty, &mut self.rng);
        let strays = one_in(rng, 3);
        let mut lanes: Vec<_> = (0..ty.lanes).map(|lane| lane + lane % 2 * ty.lanes).collect();
        if rng.bool() {
            lanes.iter_mut().for_each(|lane| *lane = *lane % ty.lanes + rng.u32(..2) * ty.lanes);
        }
        if strays {
            lanes[rng.usize(..ty.lanes as usize)] = rng.u32(..2 * ty.lanes);
        }
        let blend = emit.shuffle(operands, lanes.into_iter())?;

        let mut is_kept = vec![true; ty.lanes as usize];
        let zeros = [0, 1, ty.lanes / 2, ty.lanes / 2][rng.usize(..4)];
        is_kept[..zeros as usize].fill(false);
        rng.shuffle(&mut is_kept);
        let lanes =
            (0..).zip(is_kept).map(|(lane, kept)| if kept { lane } else { lane + ty.lanes });
        emit.shuffle([blend, emit.constant(ty, 0)], lanes)
    }
}
