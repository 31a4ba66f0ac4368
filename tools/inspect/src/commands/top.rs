//! `top`: what retains the most.

use std::cmp::Reverse;

use anyhow::Result;
use hashbrown::HashMap;
use serde_json::json;

use super::report::{Report, hex, row};
use crate::dump::Dump;
use crate::retention::{Dominators, Links, Node};

/// The dominator tree with its sums, by the same numbers.
struct Retained {
    tree: Dominators,
    bytes: Vec<u64>,
    objects: Vec<u32>,
    /// Zero where there is none.
    largest_child: Vec<u32>,
}

impl Retained {
    fn of(links: &Links<'_>, tree: Dominators) -> Self {
        let count = tree.nodes.len();
        let (mut bytes, mut objects, mut largest_child) = (vec![0; count], vec![0; count], vec![0; count]);
        for number in (1..count).rev() {
            let above = tree.immediate[number] as usize;
            bytes[number] += links.bytes(tree.nodes[number]);
            objects[number] += 1;
            if largest_child[above] == 0 || bytes[number] > bytes[largest_child[above] as usize] {
                largest_child[above] = number as u32;
            }
            bytes[above] += bytes[number];
            objects[above] += objects[number];
        }
        Self { tree, bytes, objects, largest_child }
    }

    fn largest(&self, numbers: impl Iterator<Item = usize>, most: usize) -> Vec<usize> {
        let mut numbers: Vec<_> = numbers.collect();
        numbers.sort_by_key(|&number| Reverse(self.bytes[number]));
        numbers.truncate(most);
        numbers
    }

    /// `number`, then each of its dominators but the root.
    fn upwards(&self, number: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(number), |&below| Some(self.tree.immediate[below] as usize))
            .take_while(|&above| above != 0)
    }

    /// Where the memory fans out, or a list begins.
    fn gathering_point(&self, links: &Links<'_>, start: usize) -> usize {
        let class = |number: usize| {
            links.dump.object(links.address(self.tree.nodes[number])).ok().map(|it| it.class.index)
        };
        let mut path = vec![start];
        while let child @ 1.. = self.largest_child[path[path.len() - 1]] as usize
            && self.bytes[child] > self.bytes[start] / 4 * 3
            && path[1..].iter().all(|&above| class(above) != class(child))
        {
            path.push(child);
        }
        path[path.len() - 1]
    }
}

pub fn top(dump: &Dump, most: usize) -> Result<Report> {
    let links = Links::read(dump)?;
    let paths = links.paths(&[]);
    let retained = Retained::of(&links, links.dominators(&paths));
    let (nodes, bytes) = (&retained.tree.nodes, &retained.bytes);

    let mut live_statics: Vec<_> = links.statics.keys().copied().filter(|&it| paths.is_live(it)).collect();
    live_statics.sort_unstable();
    let in_fields: HashMap<Node, Node> = live_statics
        .iter()
        .flat_map(|&statics| links.held_by(statics).map(move |(_, held)| (held, statics)))
        .collect();
    let fields =
        retained.largest((1..nodes.len()).filter(|&number| in_fields.contains_key(&nodes[number])), most);
    // A loader or a thread that is large only for a static field says less than that field does.
    let outermost =
        |&field: &usize| retained.upwards(field).last().filter(|&top| bytes[field] >= bytes[top] / 2);
    let explained: Vec<_> = fields.iter().filter_map(outermost).collect();
    let others = (1..nodes.len()).filter(|&number| {
        retained.tree.immediate[number] == 0
            && !explained.contains(&number)
            && !links.statics.contains_key(&nodes[number])
    });

    let rows = retained.largest(fields.iter().copied().chain(others), most).into_iter().map(|number| {
        let (node, point) = (nodes[number], links.address(nodes[retained.gathering_point(&links, number)]));
        let path = in_fields.get(&node).map_or_else(|| paths.to(node), |&statics| vec![(statics, node)]);
        row![
            bytes[number],
            (bytes[number] as f64 / bytes[0] as f64 * 1000.0).round() / 10.0,
            retained.objects[number],
            hex(links.address(node)),
            links.holding(&path),
            dump.describe(links.address(node)),
            (point != links.address(node)).then(|| format!("{} {}", hex(point), dump.describe(point))),
        ]
    });
    let columns = ["retained", "percent", "objects", "address", "held_by", "object", "mostly_in"];
    let live = [("objects", json!(retained.objects[0])), ("bytes", json!(bytes[0]))];
    Ok(Report::default().table("top", columns, rows).record("live", live))
}
