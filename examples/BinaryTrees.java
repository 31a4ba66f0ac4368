// Builds and drops millions of small trees beside one large tree that stays alive.
//
//     ./dev run -verbose:gc examples/BinaryTrees.java [DEPTH]

public class BinaryTrees {
    record Tree(Tree left, Tree right) {
        static Tree ofDepth(int depth) {
            return depth == 0 ? new Tree(null, null) : new Tree(ofDepth(depth - 1), ofDepth(depth - 1));
        }

        int nodes() {
            return left == null ? 1 : 1 + left.nodes() + right.nodes();
        }
    }

    public static void main(String[] args) {
        int maxDepth = args.length > 0 ? Integer.parseInt(args[0]) : 18;
        Tree longLived = Tree.ofDepth(maxDepth);
        for (int depth = 4; depth <= maxDepth; depth += 4) {
            int trees = 1 << (maxDepth - depth + 4);
            long nodes = 0;
            for (int i = 0; i < trees; i++) {
                nodes += Tree.ofDepth(depth).nodes();
            }
            System.out.println(trees + " trees of depth " + depth + ": " + nodes + " nodes");
        }
        System.out.println("the long-lived tree still has its " + longLived.nodes() + " nodes");
    }
}
