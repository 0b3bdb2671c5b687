"""The compiler's tuned constants, by the pass that reads them.

Most change only speed, memory or the time to compile. Those of `divide` and `block_sums` also set the order
in which floats are added, and so the last bits of a sum.

Each constant has its unit. "Basis" gives what is known of how the values were found. No measurement was
kept for any of them, and no script fits them: judge a new value by experiments/benchmark, at its usual sizes
and at its odd ones.

An "element operation" is one instruction's work on one element. A "vector instruction" works on all lanes.
"""

# lower: constant folding, and common subexpressions.

# Basis: not known. A folded result is stored, so folding must not write out a large broadcast.
FOLD_SLACK = 64  # Elements that a folded result may have, beyond FOLD_GROWTH times those of its operands.
FOLD_GROWTH = 2
# Basis: the peak memory of the benchmark's steps.
RECOMPUTED_SIZE = 2**15  # Elements. A larger value that is computed twice is not shared...
RECOMPUTED_DISTANCE = 100  # ...if more than this many values were made in between.

# lower: Fourier transforms.

# Basis: on two Zen 5 cores with AVX-512, a product and SciPy 1.17 broke even at 30 to 40. AVX2 is narrower.
FFT_COST = 24  # Terms of a product that take as long as SciPy does for one real number and one factor of 2.
FFT_CALL_COST = 2**19  # Terms that take as long as returning to Python, and calling SciPy.
FEWEST_LINES = 8  # With fewer lines to transform, a product's time goes on reading its table.
LARGEST_FOURIER_TABLE = 2**19  # Elements.
# Basis: Adam's update, on the parts of a complex weight, is a chain of about ten.
NARROWING_DEPTH = 24  # Elementwise values through which a slice is followed to the piece that it came from.

# lower: products and convolutions.

# Basis: not known.
SCATTER_COST = 12  # Multiplications that cost as much as adding one product into memory.
MAX_SCATTERED = 2**25  # Products that a transposed convolution may store before it scatters them.
# Basis: estimates, checked by timing single layers and whole networks.
FEWEST_CHANNELS = 8  # Channels of a result, for the lanes to run along them...
FEWEST_ROWS = 16  # ...unless this many rows could fill the lanes instead...
FEWEST_PLACES = 200  # ...and all the rows have too few places to repay transposing the weight.
# Basis: each is a kernel to compile. They are those of a 3 x 3 convolution with a stride of 2.
MAX_PHASES = 4  # Phases in which a transposed convolution is gathered, if it could be scattered.
MAX_SEPARATE_TAPS = 9  # Taps that each get a product of their own for the weight's gradient.
# Basis: estimates. Borders take more kernels than one fill, and shorter runs of memory.
BORDERED_SIZE = 2**14  # Elements of an array whose padding alone is cleared...
BORDERED_SHARE = 0.4  # ...if it is at least this fraction of the padded array.
# Basis: timing eleven layers both ways, with AVX-512. All are in multiplications of a product.
WINOGRAD_IMAGE_COST = 14  # For each transformed element of an input or an output.
WINOGRAD_WEIGHT_COST = 80  # For each transformed element of the weight.
WINOGRAD_KERNELS_COST = 2e6  # For the further kernels.

# lower: sorting.

# Basis: about where NumPy's stable sort overtakes them with AVX2.
LONGEST_RANKED = 128  # Elements in a row that is sorted by comparing each with all.
MAX_SELECTED = 64  # Elements that are chosen from a row, each by two passes over it.

# stack_products.

# Basis: timed on recurrent cells and an ODE solver. Three products are the gradient of attention's input.
FEWEST_STACKED = 4  # Products in a sum.
MAX_STACKED_RATIO = 2  # Elements of a product's operands that may be copied, for each of its result...
SMALL_STACKS = 2**22  # ...or of all the products' operands, which then take little memory anyway.

# inline and schedule.

# Basis: not known. A longer kernel spills registers and is slow to compile.
MAX_TERMS = 160  # Terms in one kernel.
MAX_RECOMPUTED_COST = 4  # Instructions for an element of an outer product that each reader computes again.
# Basis: estimates, checked on networks with batch norm. A smaller value stays in a near cache.
CHEAP_SIZE = 2**15  # Elements, beyond which a value may be computed again by each reader...
CHEAP_COST = 8  # ...in at most this many instructions for each.
SMALL_OPERAND = 0.25  # Fraction of its size, up to which an operand is taken to cost nothing to fetch.
SHORTEST_ROW = 16  # Elements in the rows of a table that each reader gathers again.
# Basis: the peak memory of the benchmark's steps.
MERGE_DISTANCE = 4  # Statements by which a kernel may move up to join another...
MERGE_SIZE = 4096  # ...unless it has at most this many iterations, and may then move any distance.

# keep_derivatives.

# Basis: about what it costs to store a vector and load it again. An exponential takes 14 or more.
SHARED_WORK = 12  # Instructions that two functions must have in common to be computed together.
# Basis: the four gates of an LSTM are made together anyway, and then their array can follow their layout.
FEWEST_HOISTED = 5  # Pieces of one array, for each to be written as soon as it is known.
# Basis: not timed. A patch that is taken back is written three times, an element at a time.
LARGEST_UNDONE = 1 / 32  # Fraction of the state's elements that such a patch may cover.

# divide.

# Basis: estimates for the cost model.
BARRIER_COST = 400_000  # Element operations, for the threads to wait for each other once.
TRANSFER_COST = 100  # Element operations, for an element to go from one core to another.
RELOAD_COST = 3  # Element operations, for an element of a small array that every chunk reads or adds to.
REFETCH_COST = 12  # The same for a large array.
SMALL_ARRAY = 2**17  # Elements of an array that stays in the cache from chunk to chunk.
CHUNK_FOOTPRINT = 2**21  # Elements that a chunk may write, one after another, and keep to a core's cache.
REMAINDER_PENALTY = 0.1  # Fraction of the time that it is worth to compile one size of chunk, not two.
BREAK_EVEN = 0.1  # Fraction of its cost that a stage may lose, and still be divided like its neighbours.
RECUT_TRANSFERS = 0.5  # Transfers for each element of a value that stages cut along different axes.
FIXED_LAYOUT_TRANSFERS = 0.1  # What a value that outlasts its stage loses by a fixed layout, in that unit.
DIMENSIONS_TRIED = 3  # Dimensions, of those that cover the most work.
# Basis: each network of a GAN may have less than half of the step. Not finely tuned.
LEAST_COVERED = 0.2  # Fraction of a stretch's work that a dimension must run through.
# Basis: a guess at the hardware. With it, plans for 64 cores keep most of their speed on 2 threads.
CORES_AT_FULL_BANDWIDTH = 8  # Cores. More must share what the caches and the memory can transfer.
# Basis: an estimate. It favours small chunks.
SPILL_PENALTY = 0.12  # Fraction of its time that a chunk loses with each doubling past CHUNK_FOOTPRINT.
# Basis: an estimate. It goes by the median, not the total, so that deep models are divided too.
HEAVY_UNIT = 0.05  # Fraction of the weighted median cost. A lighter unit joins a divided stage, starts none.
# Basis: a tenth of a barrier. Small classifiers took 1.4 to 1.7 times as long with their labels divided.
LIGHT_UNIT = 40_000  # Element operations. Below both this and the median, a unit starts no stage either.
# Basis: the gradient of a 100,000 x 64 embedding took four times as long when cut by its columns.
FAR_ARRAY = 2**21  # Elements of an array that comes from main memory...
SHORTEST_RUN = 64  # ...and the fewest of them, side by side, that a chunk may write.
# Basis: the update of a Fourier operator's weights took four times as long in runs of 12.
SHORTEST_NEAR_RUN = 16  # The same for any array from SMALL_ARRAY up.
# Basis: not known.
MAX_CHUNKS = 64  # Chunks in one partition, whose sums are added one after another.
MAX_CORES = 64  # Cores that work is divided for.

# cut_strips.

# Basis: a share of 0.25 timed the same. The reuse is an estimate.
STRIP_SHARE = 0.5  # Fraction of a core's cache that a strip may fill...
STRIP_REUSE = 2  # ...or else this many times the weights, which every strip reads again.

# block_sums, and sums within a kernel.

# Basis: they bound rounding error, which test_long_sums.py checks.
LONGEST_SUM = 4096  # Terms that are added without blocks.
LONGEST_BLOCK = 1024  # Rows in a block.
LONGEST_CHAIN = 16  # Terms that a precise sum adds one after another in float32.
# Basis: 16 MB of float32. Stored sums of blocks let more threads work on a small result.
MAX_STORED_SUMS = 2**22  # Elements. Beyond this, a product adds each block's sums to its result at once.
# Basis: a block of fewer rows could not fill the lanes.
SHORTEST_BLOCK = 16  # Rows in a block.

# look_ahead.

# Basis: a smaller weight stays in the nearest cache anyway. The basis of the row is not known.
LOOK_AHEAD_WEIGHT = 8192  # Elements of the weight, at least.
LOOK_AHEAD_ROW = 64  # Elements in a row of it, at least.

# lay_out.

# Basis: estimates for the cost model. All are in vector instructions.
LANE_MOVE_COST = 2.0  # To move one element to or from a lane by itself.
BLOCK_MOVE_COST = 0.6  # To move it in a square block, which is transposed in registers.
HORIZONTAL_COST = 8  # To combine the lanes of a register.
DOWNSTREAM_COST = 24  # That later kernels will spend on each vector of a result.
KERNEL_COST = 60  # To call one more kernel.
TRANSPOSED_RESULT_COST = 0.2  # For each element of a result whose last axis is not innermost.
# Basis: with 8 partitions, one shared copy was as fast as eight, and saved up to 40% of the arena.
OWN_COPIES = 2  # Partitions that may each copy an operand for themselves. More share one copy.
# Basis: not known.
SMALLEST_TRANSPOSE = 4  # Elements along the side of a block that is transposed in registers.
PADDED_ROW = 4  # Vectors in the shortest row that is padded, in an array that a repeat fills.
# Basis: rows this far apart fall into a few sets of the cache. That of the other two is not known.
CONFLICT_STRIDE = 2048  # Bytes, or any multiple.
CONFLICT_ROWS = 128  # Rows of such an operand that a sum must run over, for it to be copied apart...
CONFLICT_REUSE = 64  # ...and reads of each of its elements.

# tile.

# Basis: not timed. It only bounds the search, which counts each tile's loads.
MAX_TILE_SIDE = 12  # Rows, or vectors.
# Basis: not known.
SUMS_IN_FLIGHT = 8  # Independent sums. With fewer, each addition waits for the one before it.
TILE_REGISTERS = 0.75  # Fraction of the vector registers that may hold a tile's sums.
MAX_TILE_WORK = 64  # Vector instructions in a tile's body. A long body hides its own latency.
BROADCAST_LOAD_COST = 0.4  # Vector loads. One number comes from the nearest cache, unlike many a vector.
# Basis: a product whose tile took each row from another cache line ran at half the speed.
LINE_COST = 0.5  # Vector loads, for each new cache line that a term of the sum touches.
CACHE_LINE = 64  # Bytes.
CODE_SIZE_COST = 0.002  # Instructions for each sum in a tile, so that the smaller of two equal tiles wins.
# Basis: a tile's body takes about 3 ms to compile. Ending a loop with a shorter tile needs one more, so...
REMAINDER_GAIN = 0.02  # ...it must save this fraction of the kernel's time...
REMAINDER_WORK = 4000  # ...and this many vector instructions in each step.

# block_products.

# Basis: 24 products of up to 4,096 on a side, in three layouts, on a Zen 5 with AVX-512 and with AVX2. While
# its operands fit in the cache a product is at the processor's peak, and blocks would cost it 5 to 15%.
UNBLOCKED_SHARE = 0.75  # Fraction of a core's cache that one tile's operands may take up, without blocks.
BLOCK_SHARE = 0.375  # Fraction of it that a packed block of the columns takes up.
STREAMED_ROWS = 2**23  # Bytes of rows that the shared cache can hand out again for each tile of columns.
BLOCK_DEPTH = 512  # Terms of the sum in a block...
PACKED_DEPTH = 192  # ...or if the rows are packed too, which pays back better in a wide block.
PACKING_REUSE = 64  # Rows that must use a packed block.
PACKING_COST = 16  # Rows that take as long to multiply by a block as it takes to pack.
ROW_FETCH_COST = 0.5  # Tiles that take as long to compute as their rows take to fetch.
# Basis: nine training steps on a Zen 3, with 512 kB a core. With blocks they took 0.85 to 1.03 as long.
SMALL_CACHE = 2**19  # Bytes. With a core's cache this small...
SMALL_UNBLOCKED_SHARE = 0.1  # ...this fraction takes the place of UNBLOCKED_SHARE.
# Basis: 1,024 sets of 64 bytes, as in the second-level caches of Zen and Skylake.
CACHE_WAY = 2**16  # Bytes, after which addresses fall into the same sets again.
MAX_CACHE = 2**21  # Bytes. A second-level cache that is said to be larger is shared among cores.

# prefetch_tiles.

# Basis: ten training steps on a Zen 5. With AVX2 they gained up to 25%. Beyond these limits, they lost 2%.
PREFETCHED_COLUMNS = 2**16  # Bytes of an operand that moves with the vector loop, at least...
PREFETCH_REUSE = 24  # ...if at most this many tiles use each line.
PREFETCHED_ROWS = 2**19  # Bytes of any other operand, at least.

# parallelize, and the thread pool.

# Basis: with 12,000, a small step could lose more to moving data between distant cores than it gained.
GRAIN = 36_000  # Vector instructions: the least work that is worth handing to a thread.
# Basis: about a core's own cache.
CORE_CACHE = 2**20  # Bytes. Smaller state that one core has just read is updated by that core.
# Basis: a Zen 5 core read weights from memory at 30 GB/s.
NEAR_STATE = 2**22  # Bytes of state and arguments, beyond which each step has to fetch them again.
FETCH_COST = 12  # Vector instructions, for a cache line of those, or one that other threads have used.
# Basis: with 128, a graph convolution lost 10%.
SHARED_SCATTER = 512  # Bytes along a loop of a scatter's result, at least, for threads to share that loop.
# Basis: the number of barriers in the benchmark's plans.
WAVES_BACK = 8  # Waves among which a kernel may choose...
EARLY_BYTES = 2**16  # ...if it makes no more than this.
# Basis: not known.
MEMORY_ACCESS_COST = 4  # Vector instructions, to load or store a contiguous vector.
STRIDED_ACCESS_COST = 2  # Vector instructions for each lane, if it is not contiguous.
TRANSPOSE_SPEEDUP = 4  # How many times less a transposing copy pays for its accesses.
ENOUGH_ITERATIONS = 8  # Iterations, beyond which more do not make a loop a better one to run in parallel.
CHUNKS_PER_THREAD = 4  # Chunks of a job, so that a slow thread's work can be taken by others.
SPINS = 2000  # Times that an idle thread yields its core before it sleeps: about half a millisecond.

# link, and loading.

# Basis: LLVM's time grows faster than a function's length.
MAX_CALLS = 48  # Calls of kernels in one function.
# Basis: a shorter run takes LLVM a few milliseconds. A cell of a recurrent network has 10 to 40 kernels.
FEWEST_ROLLED = 24  # Calls in all the iterations of a loop.
LONGEST_PERIOD = 256  # Calls in one iteration.
# Basis: a pause takes microseconds, and this much work between a hundredth of a second and a few seconds.
WORK_BETWEEN_PAUSES = 2**30  # Operations on single elements, after which a while loop returns to Python.
CALL_WORK = 100  # What a statement counts for besides, so that a loop over single numbers pauses too.
# Basis: not known.
KEPT_LIBRARIES = 128  # Modules of machine code that are cached, by their text.
