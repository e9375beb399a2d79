//! Tarjan's strongly connected components, on a stack of our own since functions can be deep.

#[derive(Clone, Copy)]
enum State {
    Unvisited,
    /// Waiting for its component, at this position of the stack of open blocks.
    Open(usize),
    Finished,
}

struct Visit {
    block: usize,
    next_edge: usize,
    position: usize,
    /// The lowest position of an open block that this one is known to reach.
    lowest_reached: usize,
}

/// The components reachable from block 0, each before those that it leads to. A component begins
/// with the block through which the search entered it: its header, if it is a natural loop.
pub fn components_in_flow_order(successors: &[Vec<(usize, u32)>]) -> Vec<Vec<usize>> {
    let mut components = Vec::new();
    let mut states = vec![State::Unvisited; successors.len()];
    let mut open = Vec::new();
    let mut path = Vec::new();
    let mut discovered = (!successors.is_empty()).then_some(0);
    loop {
        if let Some(block) = discovered.take() {
            let position = open.len();
            states[block] = State::Open(position);
            open.push(block);
            path.push(Visit { block, next_edge: 0, position, lowest_reached: position });
        }
        let Some(visit) = path.last_mut() else { break };
        if let Some(&(successor, _)) = successors[visit.block].get(visit.next_edge) {
            visit.next_edge += 1;
            match states[successor] {
                State::Unvisited => discovered = Some(successor),
                State::Open(position) => visit.lowest_reached = visit.lowest_reached.min(position),
                State::Finished => {}
            }
            continue;
        }
        let Visit { position, lowest_reached, .. } = *visit;
        path.pop();
        if lowest_reached == position {
            let component = open.split_off(position);
            for &block in &component {
                states[block] = State::Finished;
            }
            components.push(component);
        } else if let Some(parent) = path.last_mut() {
            parent.lowest_reached = parent.lowest_reached.min(lowest_reached);
        }
    }
    components.reverse();
    components
}
